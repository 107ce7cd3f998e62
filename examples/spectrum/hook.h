/* Runs FFTW's parallel loops on Plait. */
#ifndef SPECTRUM_HOOK_H
#define SPECTRUM_HOOK_H

#include <plait.h>

/* Call it after fftw_init_threads. */
void fftw_use_plait(void);

/* FFTW's loops cannot fail, so ask after a transform. Returns the first error since the last call,
 * for plait_error_free; or NULL, and then every transform is whole. */
const plait_error *fftw_take_plait_error(void);

#endif
