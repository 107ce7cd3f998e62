/* Cancel tokens, which end jobs and lock waits early. Include <plait.h>. */
#ifndef PLAIT_CANCEL_H
#define PLAIT_CANCEL_H

#include <plait/base.h>

PLAIT_BEGIN_DECLS

typedef struct plait_cancel plait_cancel;

/* Makes a token in `*cancel`, and frees it. One token can serve many jobs and lock waits at
 * once. Free it after they have all returned. */
PLAIT_API int plait_cancel_new(plait_cancel **cancel);
PLAIT_API void plait_cancel_free(plait_cancel *cancel);

/* Triggers the token for good. Safe in a signal handler. */
PLAIT_API void plait_cancel_trigger(plait_cancel *cancel);

/* 1 once triggered, else 0; NULL is never triggered. Safe in a signal handler. */
PLAIT_API int plait_cancel_triggered(const plait_cancel *cancel);

PLAIT_END_DECLS

#endif
