noinst_PROGRAMS += examples/buildcache/buildcache
examples_buildcache_buildcache_SOURCES = examples/buildcache/buildcache.c
examples_buildcache_buildcache_LDADD = api/libplait.la
examples_buildcache_buildcache_LDFLAGS = $(AM_LDFLAGS) -no-install
