cli_plait_SOURCES += cli/lock.c cli/lock.h cli/lock_inspect.c cli/lock_run.c cli/lock_warden.c
