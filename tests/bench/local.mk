# See README.md in this folder.
BENCHMARKS =
BENCH_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/tests/bench
# With new dtags, LD_LIBRARY_PATH can put the installed library before the build tree's.
BENCH_LDFLAGS = $(AM_LDFLAGS) -no-install -Wl,--enable-new-dtags
PYTHON3 = /usr/bin/python3
BENCH_ROOT = $(abs_top_builddir)/tests/bench/installed

EXTRA_PROGRAMS += $(BENCHMARKS)
CLEANFILES += $(BENCHMARKS) tests/bench/results.json tests/bench/results.md \
	tests/bench/results.svg
EXTRA_DIST += tests/bench/README.md tests/bench/bench.h tests/bench/run.py \
	tests/bench/groups/__init__.py tests/bench/published.json \
	tests/bench/harness/__init__.py tests/bench/harness/chart.py tests/bench/harness/measure.py \
	tests/bench/harness/model.py tests/bench/harness/report.py tests/bench/harness/results.py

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

BENCHMARKS += tests/bench/maps/lambda.bench
tests_bench_maps_lambda_bench_SOURCES = tests/bench/maps/lambda.cpp
tests_bench_maps_lambda_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_maps_lambda_bench_CXXFLAGS = -std=c++17
tests_bench_maps_lambda_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_maps_lambda_bench_LDADD = tests/bench/maps/libdriver.la api/libplait.la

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

BENCHMARKS += tests/bench/journal/journal.bench
tests_bench_journal_journal_bench_SOURCES = tests/bench/journal/journal.c
tests_bench_journal_journal_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_journal_journal_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_journal_journal_bench_LDADD = api/libplait.la
EXTRA_DIST += tests/bench/groups/journal.py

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
MAP_PEER_FILES = tests/bench/build-peer tests/bench/maps/openmp.c \
	tests/bench/maps/pthreadpool.c tests/bench/maps/tbb.cpp tests/bench/maps/rayon/Cargo.toml \
	tests/bench/maps/rayon/lib.rs

.PHONY: bench-peers
bench-peers: $(MAP_PEERS) bench-pool-peers
$(MAP_PEERS): $(MAP_PEER_FILES) tests/bench/maps/libdriver.la
	$(AM_V_GEN)CC='$(CC)' CXX='$(CXX)' bash $(top_srcdir)/tests/bench/build-peer \
		$(top_srcdir)/tests/bench/maps $@ tests/bench/maps/.libs/libdriver.a

EXTRA_DIST += $(MAP_PEER_FILES) tests/bench/maps/command.py tests/bench/maps/pools.py \
	tests/bench/groups/_balance.py tests/bench/groups/_maps.py tests/bench/groups/balance.py \
	tests/bench/groups/examples.py tests/bench/groups/fork.py tests/bench/groups/growth.py \
	tests/bench/groups/latency.py tests/bench/groups/skew.py tests/bench/groups/tiny.py

include tests/bench/pool/local.mk
include tests/bench/processes/local.mk

BENCHMARKS += tests/bench/locks/locks.bench
tests_bench_locks_locks_bench_SOURCES = tests/bench/locks/locks.c
tests_bench_locks_locks_bench_CPPFLAGS = $(BENCH_CPPFLAGS)
tests_bench_locks_locks_bench_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS)
tests_bench_locks_locks_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_locks_locks_bench_LDADD = api/libplait.la
EXTRA_DIST += tests/bench/groups/locks.py tests/bench/locks/peer.py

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

.PHONY: bench bench-docs bench-ours bench-programs bench-install bench-run clean-bench
bench-ours: $(BENCHMARKS)
bench-programs: bench-ours bench-peers

bench-install: all
	$(AM_V_GEN)$(call install_under,$(BENCH_ROOT))

bench-run:
	$(AM_V_at)PYTHONDONTWRITEBYTECODE=1 $(PYTHON3) $(top_srcdir)/tests/bench/run.py \
		--build '$(abs_top_builddir)' --bindir '$(BENCH_ROOT)$(bindir)' \
		--libdir '$(BENCH_ROOT)$(libdir)' $(BENCH_FLAGS) $(BENCH)

bench: bench-install
	$(AM_V_at)$(MAKE) $(AM_MAKEFLAGS) bench-programs
	$(AM_V_at)$(MAKE) $(AM_MAKEFLAGS) bench-run

bench-docs:
	$(AM_V_at)$(MAKE) $(AM_MAKEFLAGS) bench BENCH_FLAGS='--docs $(BENCH_FLAGS)'

clean-local: clean-bench
clean-bench:
	rm -rf '$(BENCH_ROOT)' tests/bench/peers
