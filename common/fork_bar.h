/* Keeps forks out of sections of code that any number of threads may be in at once. */
#ifndef PL_FORK_BAR_H
#define PL_FORK_BAR_H

#include <stdatomic.h>
#include <stdint.h>

/* Starts zeroed. Not a pthread_rwlock_t: readers can starve its writer, and a forked child cannot
 * unlock one. */
typedef struct pl_fork_bar {
    _Atomic uint32_t word;
} pl_fork_bar;

/* Around a section. Sections do not nest, since a waiting fork goes first. */
void pl_fork_bar_enter(pl_fork_bar *bar);
void pl_fork_bar_leave(pl_fork_bar *bar);

/* For the handlers of pthread_atfork: the first before the fork, the second after it, in both the
 * parent and the child. */
void pl_fork_bar_close(pl_fork_bar *bar);
void pl_fork_bar_open(pl_fork_bar *bar);

#endif
