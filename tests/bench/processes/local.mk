BENCHMARKS += tests/bench/processes/processes.bench
tests_bench_processes_processes_bench_SOURCES = tests/bench/processes/processes.c
tests_bench_processes_processes_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_processes_processes_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_processes_processes_bench_LDADD = api/libplait.la
EXTRA_DIST += tests/bench/groups/exec.py
