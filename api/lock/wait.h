/* Getting a grant from a backend. */
#ifndef PL_LOCK_WAIT_H
#define PL_LOCK_WAIT_H

#include "lock/hold.h"
#include "lock/part.h"

/* Goes on from the answer to a first try, until `held` has a grant or its claim is over. */
int pl_lock_wait(const plait_lock *lock, pl_held *held, int code, double timeout,
                 plait_cancel *cancel);

/* Fails, since the lock's holders count `theirs` slots and the handle does not. */
int pl_lock_disagree(const plait_lock *lock, unsigned theirs);

/* Releases a grant, given the answer to a first try. The claim is over whatever it returns. */
int pl_lock_let_go(pl_held *held, int code);

#endif
