BENCHMARKS += tests/bench/async/store.bench
tests_bench_async_store_bench_SOURCES = tests/bench/async/store.c
tests_bench_async_store_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_async_store_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_async_store_bench_LDADD = api/libplait.la

if HAVE_LIBUV
BENCHMARKS += tests/bench/async/loop.bench
tests_bench_async_loop_bench_SOURCES = tests/bench/async/loop.c
tests_bench_async_loop_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_async_loop_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_async_loop_bench_LDADD = api/libplait-loop.la api/libplait.la
endif

EXTRA_DIST += tests/bench/groups/background.py tests/bench/async/peer.py
