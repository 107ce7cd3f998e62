noinst_LTLIBRARIES += examples/python/libprimes.la
examples_python_libprimes_la_SOURCES = examples/python/primes.c
examples_python_libprimes_la_LIBADD = api/libplait.la
examples_python_libprimes_la_LDFLAGS = $(AM_LDFLAGS) -avoid-version -rpath /nowhere
EXTRA_DIST += examples/python/primes.py
