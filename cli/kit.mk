cli_plait_SOURCES += cli/check.c cli/check.h cli/check_report.c cli/new.c $(CHECK_SUITE)
nodist_cli_plait_SOURCES = plugins/embedded.c
