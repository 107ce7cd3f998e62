BENCHMARKS += tests/bench/dir/dir.bench
tests_bench_dir_dir_bench_SOURCES = tests/bench/dir/dir.c
tests_bench_dir_dir_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_dir_dir_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_dir_dir_bench_LDADD = api/libplait.la
EXTRA_DIST += tests/bench/groups/dir.py
