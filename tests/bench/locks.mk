BENCHMARKS += tests/bench/locks/locks.bench
tests_bench_locks_locks_bench_SOURCES = tests/bench/locks/locks.c
tests_bench_locks_locks_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_locks_locks_bench_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS)
tests_bench_locks_locks_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_locks_locks_bench_LDADD = api/libplait.la
EXTRA_DIST += tests/bench/groups/locks.py tests/bench/locks/peer.py
