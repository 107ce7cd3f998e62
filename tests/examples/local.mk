TESTS += tests/examples/buildcache.sh tests/examples/python.sh tests/examples/survive.sh tests/examples/wc.sh
if HAVE_LIBUV
TESTS += tests/examples/fetch.sh
endif
if HAVE_JANSSON
TESTS += tests/examples/jsonmap.sh
endif
if HAVE_FFTW
TESTS += tests/examples/spectrum.sh
endif
if HAVE_LIBJXL
TESTS += tests/examples/jxlpack.sh
endif
if HAVE_ZLIB
TESTS += tests/examples/pgzip.sh
endif
if HAVE_REMOTE
TESTS += tests/examples/cluster.sh tests/examples/remote.sh
endif
EXTRA_DIST += tests/examples/buildcache.sh \
	tests/examples/cluster.sh \
	tests/examples/fetch.sh \
	tests/examples/jsonmap.sh \
	tests/examples/jxlpack.sh \
	tests/examples/pgzip.sh \
	tests/examples/python.sh \
	tests/examples/remote.sh \
	tests/examples/spectrum.sh \
	tests/examples/survive.sh \
	tests/examples/wc.sh

include tests/bench/hooks/local.mk
