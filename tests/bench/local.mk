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
	tests/bench/groups/__init__.py \
	tests/bench/harness/__init__.py tests/bench/harness/chart.py tests/bench/harness/measure.py \
	tests/bench/harness/model.py tests/bench/harness/report.py tests/bench/harness/results.py

include tests/bench/maps.mk
include tests/bench/locks.mk
include tests/bench/dir.mk
include tests/bench/async.mk
include tests/bench/remote.mk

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
