BENCHMARKS += tests/bench/dir/dir.bench
tests_bench_dir_dir_bench_SOURCES = tests/bench/dir/dir.c
tests_bench_dir_dir_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_dir_dir_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_dir_dir_bench_LDADD = api/libplait.la
EXTRA_DIST += tests/bench/groups/dir.py

BENCHMARKS += tests/bench/dir/mpi.bench
tests_bench_dir_mpi_bench_SOURCES = tests/bench/dir/mpi.c
tests_bench_dir_mpi_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_dir_mpi_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_dir_mpi_bench_LDADD = api/libplait.la
EXTRA_DIST += tests/bench/groups/mpi.py tests/bench/dir/mpi.sh
