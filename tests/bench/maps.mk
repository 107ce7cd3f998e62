# The driver is compiled once, and linked with each runtime.
EXTRA_LTLIBRARIES += tests/bench/maps/libdriver.la
CLEANFILES += tests/bench/maps/libdriver.la
tests_bench_maps_libdriver_la_SOURCES = tests/bench/maps/driver.c tests/bench/maps/runtime.h \
	tests/bench/maps/work.c tests/bench/maps/work.h
tests_bench_maps_libdriver_la_CPPFLAGS = $(BENCH_CPPFLAGS)

BENCHMARKS += tests/bench/maps/plait.bench
tests_bench_maps_plait_bench_SOURCES = tests/bench/maps/plait.c
tests_bench_maps_plait_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_maps_plait_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_maps_plait_bench_LDADD = tests/bench/maps/libdriver.la api/libplait.la

BENCHMARKS += tests/bench/maps/ideal.bench
tests_bench_maps_ideal_bench_SOURCES = tests/bench/maps/ideal.c
tests_bench_maps_ideal_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_maps_ideal_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_maps_ideal_bench_LDADD = tests/bench/maps/libdriver.la

BENCHMARKS += tests/bench/maps/forks.bench
tests_bench_maps_forks_bench_SOURCES = tests/bench/maps/forks.c
tests_bench_maps_forks_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_maps_forks_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_maps_forks_bench_LDADD = tests/bench/maps/libdriver.la

BENCHMARKS += tests/bench/maps/first.bench
tests_bench_maps_first_bench_SOURCES = tests/bench/maps/first.c
tests_bench_maps_first_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_maps_first_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_maps_first_bench_LDADD = api/libplait.la

BENCHMARKS += tests/bench/maps/bare.bench
tests_bench_maps_bare_bench_SOURCES = tests/bench/maps/first.c
tests_bench_maps_bare_bench_CPPFLAGS = $(BENCH_CPPFLAGS) -DBARE
tests_bench_maps_bare_bench_LDFLAGS = $(BENCH_LDFLAGS)

BENCHMARKS += tests/bench/maps/large.bench
tests_bench_maps_large_bench_SOURCES = tests/bench/maps/large.c
tests_bench_maps_large_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_maps_large_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_maps_large_bench_LDADD = api/libplait.la

BENCHMARKS += tests/bench/maps/growth.bench
tests_bench_maps_growth_bench_SOURCES = tests/bench/maps/growth.c
tests_bench_maps_growth_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_maps_growth_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_maps_growth_bench_LDADD = api/libplait.la

BENCHMARKS += tests/bench/maps/steals.bench
tests_bench_maps_steals_bench_SOURCES = tests/bench/maps/steals.c
tests_bench_maps_steals_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_maps_steals_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_maps_steals_bench_LDADD = api/libplait.la

if HAVE_OPENMP
BENCHMARKS += tests/bench/maps/reduce.bench
tests_bench_maps_reduce_bench_SOURCES = tests/bench/maps/reduce.c
tests_bench_maps_reduce_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_maps_reduce_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_maps_reduce_bench_LDADD = api/libplait.la
tests_bench_maps_reduce_bench_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS)
endif

MAP_PEERS = tests/bench/peers/libgomp tests/bench/peers/libomp tests/bench/peers/oneTBB \
	tests/bench/peers/pthreadpool tests/bench/peers/rayon
MAP_PEER_FILES = tests/bench/maps/build-peer tests/bench/maps/openmp.c \
	tests/bench/maps/pthreadpool.c tests/bench/maps/tbb.cpp tests/bench/maps/rayon/Cargo.toml \
	tests/bench/maps/rayon/lib.rs

.PHONY: bench-peers
bench-peers: $(MAP_PEERS)
$(MAP_PEERS): $(MAP_PEER_FILES) tests/bench/maps/libdriver.la
	$(AM_V_GEN)CC='$(CC)' CXX='$(CXX)' bash $(top_srcdir)/tests/bench/maps/build-peer $@ \
		tests/bench/maps/.libs/libdriver.a

EXTRA_DIST += $(MAP_PEER_FILES) tests/bench/maps/command.py tests/bench/maps/pools.py \
	tests/bench/groups/_balance.py tests/bench/groups/_maps.py tests/bench/groups/balance.py \
	tests/bench/groups/examples.py tests/bench/groups/fork.py tests/bench/groups/growth.py \
	tests/bench/groups/latency.py tests/bench/groups/skew.py tests/bench/groups/tiny.py
