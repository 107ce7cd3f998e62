if HAVE_FFTW
EXTRA_PROGRAMS += tests/bench/hooks/fftw.bench
CLEANFILES += tests/bench/hooks/fftw.bench
bench-ours: tests/bench/hooks/fftw.bench
tests_bench_hooks_fftw_bench_SOURCES = tests/bench/hooks/fftw.c examples/spectrum/hook.c
tests_bench_hooks_fftw_bench_CPPFLAGS = $(BENCH_CPPFLAGS) $(FFTW_CFLAGS)
tests_bench_hooks_fftw_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_hooks_fftw_bench_LDADD = api/libplait.la -lfftw3_threads $(FFTW_LIBS)
endif

if HAVE_LIBJXL
EXTRA_PROGRAMS += tests/bench/hooks/jxl.bench
CLEANFILES += tests/bench/hooks/jxl.bench
bench-ours: tests/bench/hooks/jxl.bench
tests_bench_hooks_jxl_bench_SOURCES = tests/bench/hooks/jxl.c examples/jxlpack/encode.c \
	examples/jxlpack/hook.c
tests_bench_hooks_jxl_bench_CPPFLAGS = $(BENCH_CPPFLAGS) $(LIBJXL_CFLAGS)
tests_bench_hooks_jxl_bench_LDFLAGS = $(BENCH_LDFLAGS)
tests_bench_hooks_jxl_bench_LDADD = api/libplait.la $(LIBJXL_LIBS)
endif

EXTRA_DIST += tests/bench/groups/hooks.py
