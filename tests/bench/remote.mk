if HAVE_REMOTE
BENCHMARKS += tests/bench/remote/remote.bench tests/bench/remote/streams.bench
tests_bench_remote_remote_bench_SOURCES = tests/bench/remote/remote.c tests/bench/remote/server.h
tests_bench_remote_remote_bench_CPPFLAGS = $(BENCH_CPPFLAGS) $(REMOTE_INCLUDES)
tests_bench_remote_remote_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_remote_remote_bench_LDADD = api/libplait.la $(REMOTE_LIBS)
tests_bench_remote_streams_bench_SOURCES = tests/bench/remote/streams.c tests/bench/remote/server.h
tests_bench_remote_streams_bench_CPPFLAGS = $(BENCH_CPPFLAGS) $(REMOTE_INCLUDES)
tests_bench_remote_streams_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_remote_streams_bench_LDADD = $(REMOTE_LIBS)
endif
EXTRA_DIST += tests/bench/groups/remote.py tests/bench/remote/dask_peer.py
