/* Tells whether a worker has a job's `arg` already. */
#ifndef PL_DIGEST_H
#define PL_DIGEST_H

#include <plait/base.h>

/* Never 0. It reads every byte, on several threads if there are many. */
uint64_t pl_arg_digest(plait_bytes arg);

#endif
