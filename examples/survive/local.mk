noinst_PROGRAMS += examples/survive/survive
examples_survive_survive_SOURCES = examples/survive/survive.c
examples_survive_survive_CFLAGS = $(AM_CFLAGS) -g
examples_survive_survive_LDADD = api/libplait.la
examples_survive_survive_LDFLAGS = $(AM_LDFLAGS) -no-install
