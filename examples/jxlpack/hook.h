/* Runs libjxl's parallel loops on Plait. */
#ifndef JXLPACK_HOOK_H
#define JXLPACK_HOOK_H

#include <jxl/parallel_runner.h>

/* libjxl aborts when some of its loops fail, so ask first whether this thread's settings allow
 * them. Returns a code of Plait's, and sets its error. */
int jxl_check_plait(void);

/* A JxlParallelRunner, for encoders and decoders. It has no state, so `runner` may be NULL. */
JxlParallelRetCode jxl_run_on_plait(void *runner, void *context, JxlParallelRunInit init,
                                    JxlParallelRunFunction run, uint32_t begin, uint32_t end);

#endif
