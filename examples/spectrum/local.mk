if HAVE_FFTW
noinst_PROGRAMS += examples/spectrum/spectrum
examples_spectrum_spectrum_SOURCES = examples/spectrum/hook.c examples/spectrum/hook.h \
	examples/spectrum/spectrum.c
examples_spectrum_spectrum_CPPFLAGS = $(AM_CPPFLAGS) $(FFTW_CFLAGS)
examples_spectrum_spectrum_LDADD = api/libplait.la -lfftw3_threads $(FFTW_LIBS)
examples_spectrum_spectrum_LDFLAGS = $(AM_LDFLAGS) -no-install
endif
