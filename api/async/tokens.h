/* The cancel tokens of queued jobs. All but the thread's body need the lock. */
#ifndef PL_ASYNC_TOKENS_H
#define PL_ASYNC_TOKENS_H

#include "async/future.h"

/* Lists it by `with_token`. */
void pl_tokens_add(plait_future *work);

/* Some listed work, if there is no thread to watch it. Then start one, and say so. */
const plait_future *pl_tokens_unwatched(void);
void pl_tokens_watch(void *unused);
void pl_tokens_watched(void);

/* In a forked child. */
void pl_tokens_forget(void);

#endif
