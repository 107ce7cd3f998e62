if HAVE_LIBUV
noinst_PROGRAMS += examples/fetch/fetch
examples_fetch_fetch_SOURCES = examples/fetch/fetch.c examples/fetch/request.c \
	examples/fetch/request.h examples/fetch/server.c examples/fetch/server.h
examples_fetch_fetch_CPPFLAGS = $(AM_CPPFLAGS) $(LIBUV_CFLAGS)
examples_fetch_fetch_LDADD = api/libplait-loop.la api/libplait.la $(LIBUV_LIBS)
examples_fetch_fetch_LDFLAGS = $(AM_LDFLAGS) -no-install
endif
