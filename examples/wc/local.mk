WC_SOURCE_FILES = examples/wc/main.c examples/wc/count.c examples/wc/count.h \
	examples/wc/files.c examples/wc/files.h

noinst_PROGRAMS += examples/wc/wc
examples_wc_wc_SOURCES = $(WC_SOURCE_FILES)
examples_wc_wc_LDADD = api/libplait.la
examples_wc_wc_LDFLAGS = $(AM_LDFLAGS) -no-install

# The same program, installed, so that a backend or a cluster can be tried without the source.
bin_PROGRAMS += examples/wc/plait-wc
examples_wc_plait_wc_SOURCES = $(WC_SOURCE_FILES)
examples_wc_plait_wc_LDADD = api/libplait.la
examples_wc_plait_wc_LDFLAGS = $(BIN_LDFLAGS)
