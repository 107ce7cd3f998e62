TESTS += tests/examples/wc.sh
if HAVE_ZLIB
TESTS += tests/examples/pgzip.sh
endif
if HAVE_REMOTE
TESTS += tests/examples/remote.sh
endif
EXTRA_DIST += tests/examples/wc.sh tests/examples/pgzip.sh tests/examples/remote.sh
