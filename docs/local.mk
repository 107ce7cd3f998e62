# The man page docs/man/NAME.SECTION is made from docs/man/NAME.SECTION.scd.
MAN_PAGES =
EXTRA_DIST += $(MAN_PAGES:=.scd)
CLEANFILES += $(MAN_PAGES)
if HAVE_SCDOC
man_MANS += $(MAN_PAGES)
endif

docs/man/%: docs/man/%.scd
	$(AM_V_GEN)$(MKDIR_P) docs/man && $(SCDOC) <$< >$@.tmp && mv $@.tmp $@

# Section 3 has a page for each public header, which is made from that header's comments.
API_PAGES = docs/man/plait.3 docs/man/plait_base.3 docs/man/plait_cancel.3 docs/man/plait_error.3 \
	docs/man/plait_future.3 docs/man/plait_journal.3 docs/man/plait_lock.3 docs/man/plait_log.3 \
	docs/man/plait_map.3 docs/man/plait_plugin.3 docs/man/plait_runner.3 docs/man/plait_settings.3 \
	docs/man/plait_store.3 docs/man/plait_task.3 docs/man/plait_trace.3 docs/man/plait_tree.3
if HAVE_LIBUV
API_PAGES += docs/man/plait_loop.3
endif
man_MANS += $(API_PAGES)
CLEANFILES += $(API_PAGES)

HEADER_TO_MAN = $(top_srcdir)/scripts/header-to-man.awk
header_to_man = $(MKDIR_P) docs/man && \
	$(AWK) -v page=$(basename $(@F)) -v version=$(VERSION) -f $(HEADER_TO_MAN) $< >$@.tmp && mv $@.tmp $@
docs/man/plait.3: api/include/plait.h $(HEADER_TO_MAN)
	$(AM_V_GEN)$(header_to_man)
docs/man/plait_%.3: api/include/plait/%.h $(HEADER_TO_MAN)
	$(AM_V_GEN)$(header_to_man)

# Runs $(1) for each function, as $$name, other than one that has the name of its header's $$page.
each_api_name = for page in $(filter-out plait,$(basename $(notdir $(API_PAGES)))); do \
	for name in $$($(AWK) -v list=1 -f $(HEADER_TO_MAN) $(top_srcdir)/api/include/plait/$$(echo $$page | cut -d_ -f2).h); do \
	test $$name = $$page || $(1) || exit; done; done

.PHONY: install-man-links uninstall-man-links
install-data-local: install-man-links
install-man-links:
	$(MKDIR_P) '$(DESTDIR)$(mandir)/man3'
	umask 022; $(call each_api_name,echo ".so man3/$$page.3" >'$(DESTDIR)$(mandir)'/man3/$$name.3)
uninstall-local: uninstall-man-links
uninstall-man-links:
	$(call each_api_name,rm -f '$(DESTDIR)$(mandir)'/man3/$$name.3)

# One line for each page: `dist_manual_DATA += docs/NAME.md` or `MAN_PAGES += docs/man/NAME.1`.
manualdir = $(docdir)/docs
dist_doc_DATA = README.md
dist_manual_DATA =
dist_manual_DATA += docs/settings.md
dist_manual_DATA += docs/surroundings.md
MAN_PAGES += docs/man/plait.1
MAN_PAGES += docs/man/plait.conf.5
dist_manual_DATA += docs/plugins.md docs/transports.md docs/libraries.md docs/ssh.md
dist_manual_DATA += docs/static.md docs/systems.md
MAN_PAGES += docs/man/plait-check.1
MAN_PAGES += docs/man/plait-new.1
dist_manual_DATA += docs/output.md docs/map.md
MAN_PAGES += docs/man/plait-map.1
MAN_PAGES += docs/man/plait-plugin.7
dist_manual_DATA += docs/store.md docs/runners.md docs/futures.md docs/deadlocks.md docs/loop.md
dist_manual_DATA += docs/recipes.md docs/contributing.md docs/nested.md docs/verify.md
dist_manual_DATA += docs/trees.md
dist_manual_DATA += docs/fork.md docs/exec.md docs/workers.md
dist_manual_DATA += docs/locks.md
MAN_PAGES += docs/man/plait-lock.1
dist_manual_DATA += docs/cluster.md docs/service.md
MAN_PAGES += docs/man/plait-cluster.1
MAN_PAGES += docs/man/plait-status.1
MAN_PAGES += docs/man/plait-worker.1
dist_manual_DATA += docs/lock-format.md
dist_manual_DATA += docs/mpi.md
dist_manual_DATA += docs/api.md docs/cxx.md
dist_manual_DATA += docs/architecture.md
dist_manual_DATA += docs/backends.md
dist_manual_DATA += docs/migrating.md
dist_manual_DATA += docs/benchmarks.md
dist_manual_DATA += docs/performance.md
dist_manual_DATA += docs/performance.svg
dist_manual_DATA += docs/journal.md docs/journal-format.md
MAN_PAGES += docs/man/plait-journal.1
