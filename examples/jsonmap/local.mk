if HAVE_JANSSON
noinst_PROGRAMS += examples/jsonmap/jsonmap
examples_jsonmap_jsonmap_SOURCES = examples/jsonmap/jsonmap.c examples/jsonmap/tree.c \
	examples/jsonmap/tree.h
examples_jsonmap_jsonmap_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
examples_jsonmap_jsonmap_LDADD = api/libplait.la $(JANSSON_LIBS)
examples_jsonmap_jsonmap_LDFLAGS = $(AM_LDFLAGS) -no-install
endif
