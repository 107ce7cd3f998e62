bin_PROGRAMS += cli/plait
cli_plait_SOURCES = cli/cli.h
cli_plait_LDADD = api/libplait.la
include cli/lock.mk
include cli/kit.mk
include cli/cluster.mk
