EXTRA_DIST += scripts/bench scripts/compare-wc scripts/demo scripts/packages.txt \
	scripts/relative-path scripts/setup.sh scripts/test

# Enough for a linter to parse any file of the project.
.PHONY: print-lint-flags
print-lint-flags:
	@echo -D_GNU_SOURCE $(DEFS) -I$(abs_top_builddir) -I$(abs_top_srcdir) \
		$(addprefix -I$(abs_top_srcdir)/,api api/include tests tests/bench) \
		'-DPL_SYSCONFDIR="/etc"' '-DTOP_SRCDIR="."' '-DTOP_BUILDDIR="."' $(OPENMP_CFLAGS) \
		$(patsubst -I%,-isystem%,$(MPI_CFLAGS) $(REMOTE_CFLAGS) $(INIH_CFLAGS) $(LIBUV_CFLAGS))
