/* Getting a grant from a backend. */
#ifndef PL_LOCK_WAIT_H
#define PL_LOCK_WAIT_H

#include "lock/hold.h"

#include <limits.h>

/* In place of a backend's answer: it has not been asked yet. */
#define PL_UNTRIED INT_MIN

/* Goes on from the answer to a first try, until `held` has a grant or its claim is over. */
int pl_lock_wait(const plait_lock *lock, pl_held *held, int code, double timeout,
                 plait_cancel *cancel);

/* Releases a grant, given the answer to a first try. The claim is over whatever it returns. */
int pl_lock_let_go(pl_held *held, int code);

#endif
