bin_PROGRAMS += cli/plait
cli_plait_SOURCES = cli/cli.h cli/main.c cli/output.c cli/listing.c cli/listing.h cli/backends.c \
	cli/config.c cli/options.c
cli_plait_LDADD = $(COMMON) api/libplait.la
cli_plait_LDFLAGS = $(BIN_LDFLAGS)
cli_plait_SOURCES += cli/lock.c cli/lock.h cli/lock_inspect.c cli/lock_run.c cli/lock_warden.c
cli_plait_SOURCES += cli/check.c cli/check.h cli/check_report.c cli/new.c $(CHECK_SUITE)
nodist_cli_plait_SOURCES = plugins/embedded.c
if HAVE_REMOTE
cli_plait_SOURCES += cli/children.c cli/children.h cli/cluster.c cli/supervisor.c cli/supervisor.h \
	cli/status.c cli/worker.c
endif
