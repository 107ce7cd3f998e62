if HAVE_ZLIB
noinst_PROGRAMS += examples/pgzip/pgzip
examples_pgzip_pgzip_SOURCES = examples/pgzip/pgzip.c
examples_pgzip_pgzip_CPPFLAGS = $(AM_CPPFLAGS) $(ZLIB_CFLAGS)
examples_pgzip_pgzip_LDADD = api/libplait.la $(ZLIB_LIBS)
examples_pgzip_pgzip_LDFLAGS = $(AM_LDFLAGS) -no-install
endif
