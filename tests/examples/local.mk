TESTS += tests/examples/wc.sh
if HAVE_ZLIB
TESTS += tests/examples/pgzip.sh
endif
EXTRA_DIST += tests/examples/wc.sh tests/examples/pgzip.sh
