if HAVE_REMOTE
cli_plait_SOURCES += cli/children.c cli/children.h cli/cluster.c cli/crew.c cli/crew.h \
	cli/status.c cli/worker.c
endif
