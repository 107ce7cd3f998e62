EXTRA_DIST += scripts/bench scripts/compare-wc scripts/demo scripts/packages.txt \
	scripts/header-to-man.awk scripts/relative-path scripts/setup.sh scripts/test

# With this, clang-tidy and clangd can parse any file of the project.
CLEANFILES += compile_flags.txt
compile_flags.txt: Makefile
	$(AM_V_GEN)printf '%s\n' >$@ -D_GNU_SOURCE $(DEFS) -I$(abs_top_builddir) -I$(abs_top_srcdir) \
		$(addprefix -I$(abs_top_srcdir)/,api api/include tests tests/bench) \
		'-DPL_SYSCONFDIR="/etc"' '-DTOP_SRCDIR="."' '-DTOP_BUILDDIR="."' $(OPENMP_CFLAGS) \
		$(patsubst -I%,-isystem%,$(MPI_CFLAGS) $(REMOTE_CFLAGS) $(LIBUV_CFLAGS))
