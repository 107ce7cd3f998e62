bin_PROGRAMS += cli/plait
cli_plait_SOURCES = cli/cli.h cli/main.c cli/output.c cli/listing.c cli/listing.h cli/backends.c \
	cli/config.c
cli_plait_LDADD = api/libplait.la
cli_plait_LDFLAGS = $(BIN_LDFLAGS)
include cli/lock.mk
include cli/kit.mk
include cli/cluster.mk
