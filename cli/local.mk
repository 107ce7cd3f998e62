bin_PROGRAMS += cli/plait
cli_plait_SOURCES = cli/cli.h cli/main.c cli/output.c cli/listing.c cli/listing.h cli/backends.c \
	cli/config.c cli/journal.c cli/options.c
cli_plait_LDADD = $(COMMON) api/libplait.la
cli_plait_LDFLAGS = $(BIN_LDFLAGS)
cli_plait_SOURCES += cli/lock.c cli/lock.h cli/lock_inspect.c cli/lock_run.c cli/lock_warden.c
cli_plait_SOURCES += cli/check.c cli/check.h cli/check_report.c cli/new.c $(CHECK_SUITE) \
	plugins/check/tasks.c
cli_plait_SOURCES += cli/map.c cli/map.h cli/map_input.c cli/map_task.c
nodist_cli_plait_SOURCES = plugins/embedded.c
if HAVE_REMOTE
cli_plait_SOURCES += cli/children.c cli/children.h cli/cluster.c cli/supervisor.c cli/supervisor.h \
	cli/metrics.c cli/metrics.h cli/service.c cli/service.h cli/status.c cli/worker.c
endif

# The library looks for this among the plugins. The second is the same for the build tree.
plugin_PROGRAMS = cli/plait-serve
cli_plait_serve_SOURCES = cli/serve.c
cli_plait_serve_LDADD = $(COMMON) api/libplait.la
cli_plait_serve_LDFLAGS = $(AM_LDFLAGS) -Wl,-rpath,'$$ORIGIN/..'
noinst_PROGRAMS += cli/serve-here
cli_serve_here_SOURCES = cli/serve.c
cli_serve_here_LDADD = $(cli_plait_serve_LDADD)
cli_serve_here_LDFLAGS = $(AM_LDFLAGS) -no-install
drop_serve := $(if $(filter no,$(enable_shared)),$(eval plugin_PROGRAMS :=) \
	$(eval noinst_PROGRAMS := $(filter-out cli/serve-here%,$(noinst_PROGRAMS))))

.PHONY: link-serve
all-local: link-serve
link-serve:
	$(AM_V_at)$(MKDIR_P) modules/.libs && { test -L modules/.libs/plait-serve || \
		$(LN_S) ../../cli/serve-here modules/.libs/plait-serve; }
