# The man page docs/man/NAME.SECTION is made from docs/man/NAME.SECTION.scd.
MAN_PAGES =
EXTRA_DIST += $(MAN_PAGES:=.scd)
CLEANFILES += $(MAN_PAGES)
if HAVE_SCDOC
man_MANS += $(MAN_PAGES)
endif

docs/man/%: docs/man/%.scd
	$(AM_V_GEN)$(MKDIR_P) docs/man && $(SCDOC) <$< >$@.tmp && mv $@.tmp $@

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
MAN_PAGES += docs/man/plait-plugin.7
dist_manual_DATA += docs/background.md
dist_manual_DATA += docs/trees.md
MAN_PAGES += docs/man/plait_store.3
MAN_PAGES += docs/man/plait_runner.3
MAN_PAGES += docs/man/plait_future.3
MAN_PAGES += docs/man/plait_loop.3
dist_manual_DATA += docs/fork.md docs/exec.md docs/workers.md
dist_manual_DATA += docs/locks.md
MAN_PAGES += docs/man/plait-lock.1
MAN_PAGES += docs/man/plait_lock.3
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
MAN_PAGES += docs/man/plait_map.3
dist_manual_DATA += docs/benchmarks.md
dist_manual_DATA += docs/performance.md
dist_manual_DATA += docs/performance.svg
dist_manual_DATA += docs/journal.md docs/journal-format.md
MAN_PAGES += docs/man/plait-journal.1
