if HAVE_LIBJXL
noinst_PROGRAMS += examples/jxlpack/jxlpack
examples_jxlpack_jxlpack_SOURCES = examples/jxlpack/encode.c examples/jxlpack/encode.h \
	examples/jxlpack/hook.c examples/jxlpack/hook.h examples/jxlpack/jxlpack.c
examples_jxlpack_jxlpack_CPPFLAGS = $(AM_CPPFLAGS) $(LIBJXL_CFLAGS)
examples_jxlpack_jxlpack_LDADD = api/libplait.la $(LIBJXL_LIBS)
examples_jxlpack_jxlpack_LDFLAGS = $(AM_LDFLAGS) -no-install
endif
