/* The pool's threads and their mailboxes, for the other files of pool/. */
#ifndef PL_HELPERS_H
#define PL_HELPERS_H

#include "common/futex.h"
#include "pool/board.h"

#include <sched.h>

/* A sender moves a mailbox from one of the three idle states to RESERVED, fills it, and then sets
 * MAILED or NUDGED. The helper makes every other change. While it is TAKING work from the board it
 * is about to be busy or idle again, and a search waits to see which. */
enum { PL_BUSY, PL_TAKING, PL_IDLE, PL_NUDGED, PL_ASLEEP, PL_RESERVED, PL_MAILED, PL_GONE };

typedef struct pl_mail {
    pl_grant grant;
    bool watched;         /* the grant's offer may come to need threads that were not sent for */
    void (*body)(void *); /* background work, whose argument is the grant's subject */
    struct pl_background *handle; /* the same */
} pl_mail;

/* Never freed, so that a late sender does no harm. */
typedef struct pl_helper {
    _Alignas(PL_CACHE_LINE) _Atomic uint32_t state;
    bool steered; /* then it must take back `cpus` */
    pl_mail mail;

    _Alignas(PL_CACHE_LINE) atomic_bool working; /* and not only looking for work */
    unsigned number;
    atomic_size_t stack_size;
    _Atomic pid_t id; /* 0 while a sleep does not make it replaceable */
    pthread_t thread;
    cpu_set_t cpus;
} pl_helper;

typedef struct pl_census {
    _Alignas(PL_CACHE_LINE) atomic_uint threads;
    atomic_uint awake;
    atomic_uint records; /* pl_helper_at takes numbers below this */
    atomic_uint cpus;
    atomic_uint background; /* pieces of such work, each with a thread beyond the jobs' */
} pl_census;

extern pl_census pl_helpers;

pl_helper *pl_helper_at(unsigned number);

/* For senders. Reserving gives the state that the mailbox had, or PL_BUSY if it fails. */
uint32_t pl_helper_reserve(pl_helper *helper);
/* Reserves an idle helper with so much stack, and not a nudged one if `fresh`; or gives NULL. */
pl_helper *pl_helper_find(size_t stack_size, bool fresh, uint32_t *was);
/* Starts a thread that runs `serve`, unless there are `most`, and reserves it as if it had been
 * asleep. NULL with an errno value in `*failure`, which is 0 if there were enough. */
pl_helper *pl_helper_start(unsigned most, size_t stack_size, void *(*serve)(void *), int *failure);
/* Ends the reservation. Without `mail` it is a nudge, to look at the board. */
void pl_helper_deliver(pl_helper *helper, uint32_t was, const pl_mail *mail);

/* For the helper itself. */
void pl_helper_set_idle(pl_helper *self);
/* Waits until no sender has the mailbox, and returns its state. */
uint32_t pl_helper_settle(pl_helper *self);
/* These two do nothing unless it is still PL_IDLE. Retiring leaves at least `least` threads. */
void pl_helper_sleep(pl_helper *self);
bool pl_helper_retire(pl_helper *self, unsigned least);
/* Its thread ends in the middle of some work. */
void pl_helper_lose(pl_helper *self);

/* In a forked child, which has none of the threads. */
void pl_helpers_forget(void);

#endif
