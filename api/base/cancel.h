#ifndef PL_CANCEL_H
#define PL_CANCEL_H

#include <plait/cancel.h>

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A zeroed one is ready for use, so it can be part of another object. */
struct plait_cancel {
    atomic_bool triggered;
    uint16_t listeners;    /* threads; under PL_GLOBAL_WAITS */
    atomic_uint ringing;   /* while a trigger still uses the token */
    _Atomic uint64_t bell; /* while it has listeners; see cancel.c */
    plait_cancel *parent;  /* optional, and has no parent itself: triggers this one too */
};

/* Rises after any token is triggered. */
extern atomic_uint pl_cancel_triggers;

static inline bool pl_cancel_triggered(const plait_cancel *cancel)
{
    for (; cancel != NULL; cancel = cancel->parent)
        if (atomic_load_explicit(&cancel->triggered, memory_order_acquire))
            return true;
    return false;
}

/* Gives a descriptor that is readable once this token itself is triggered. It lasts until each
 * listener has left, so a token that no running job uses holds none. */
int pl_cancel_listen(plait_cancel *cancel, int *fd);
void pl_cancel_leave(plait_cancel *cancel);
void pl_cancel_destroy(plait_cancel *cancel);

#endif
