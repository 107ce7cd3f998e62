# The workloads are compiled once, and linked with each runtime.
EXTRA_LTLIBRARIES += tests/bench/pool/libdriver.la
CLEANFILES += tests/bench/pool/libdriver.la
tests_bench_pool_libdriver_la_SOURCES = tests/bench/pool/driver.c tests/bench/pool/recursion.h \
	tests/bench/pool/runtime.h tests/bench/pool/workloads.c tests/bench/pool/workloads.h
tests_bench_pool_libdriver_la_CPPFLAGS = $(BENCH_CPPFLAGS)

BENCHMARKS += tests/bench/pool/plait.bench
tests_bench_pool_plait_bench_SOURCES = tests/bench/pool/plait.c
tests_bench_pool_plait_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_pool_plait_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_pool_plait_bench_LDADD = tests/bench/pool/libdriver.la api/libplait.la

BENCHMARKS += tests/bench/pool/plain.bench
tests_bench_pool_plain_bench_SOURCES = tests/bench/pool/plain.c
tests_bench_pool_plain_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_pool_plain_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_pool_plain_bench_LDADD = tests/bench/pool/libdriver.la

BENCHMARKS += tests/bench/pool/calls.bench
tests_bench_pool_calls_bench_SOURCES = tests/bench/pool/calls.c
tests_bench_pool_calls_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_pool_calls_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_pool_calls_bench_LDADD = api/libplait.la

BENCHMARKS += tests/bench/pool/wide.bench
tests_bench_pool_wide_bench_SOURCES = tests/bench/pool/wide.c
tests_bench_pool_wide_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_pool_wide_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_pool_wide_bench_LDADD = api/libplait.la
EXTRA_DIST += tests/bench/pool/traffic.py tests/bench/groups/wide.py

POOL_PEERS = tests/bench/peers/pool/libgomp tests/bench/peers/pool/oneTBB \
	tests/bench/peers/pool/pthreadpool
POOL_PEER_FILES = tests/bench/pool/openmp.c tests/bench/pool/pthreadpool.c tests/bench/pool/tbb.cpp

$(POOL_PEERS): $(POOL_PEER_FILES) tests/bench/build-peer tests/bench/pool/libdriver.la
	$(AM_V_GEN)CC='$(CC)' CXX='$(CXX)' bash $(top_srcdir)/tests/bench/build-peer \
		$(top_srcdir)/tests/bench/pool $@ tests/bench/pool/.libs/libdriver.a

.PHONY: bench-pool-peers
bench-pool-peers: $(POOL_PEERS)

EXTRA_DIST += $(POOL_PEER_FILES) tests/bench/pool/instructions.py tests/bench/groups/_pool.py \
	tests/bench/groups/memory.py tests/bench/groups/nested.py tests/bench/groups/overhead.py \
	tests/bench/groups/repeated.py tests/bench/groups/tasks.py
