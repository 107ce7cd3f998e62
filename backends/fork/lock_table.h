/* Robust mutexes by name, in memory that forked processes share. Any of them may die at any step.
 *
 * Nobody counts the users of a name, since a count would not survive a crash. When the table is
 * full, a slot that is not held is given to another name, and the slot's generation rises. */
#ifndef FORK_LOCK_TABLE_H
#define FORK_LOCK_TABLE_H

#include "common/mutex.h"

#include <plait/plugin.h>

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Those before it are for readers. */
#define LOCK_WRITERS_SEAT 4095U

typedef struct lock_slot {
    pthread_mutex_t mutex;
    uint64_t token; /* under `mutex` */
    /* The holder's pid. Whoever gets the mutex and finds one here knows who died with it. */
    atomic_int holder;
    _Atomic uint32_t generation;

    /* Each reader holds a seat: another slot, whose name comes from this one's number. */
    _Atomic uint16_t seats; /* no later seat is held; set under `mutex`, like the next two */
    uint16_t slots;         /* that the readers count */
    bool barred;            /* a writer may have the seat LOCK_WRITERS_SEAT */
    /* These two save looking a seat up. The first is set under `mutex`. */
    _Atomic uint32_t seat_id; /* which seat of which slot this is, or 0 */
    _Atomic uint32_t next;    /* where the next seat was last seen */
} __attribute__((aligned(64))) lock_slot;

/* Where a name was last seen: a slot's number and its generation, in one word. 0 for nowhere. */
typedef uint64_t lock_place;

extern lock_slot *lock_slots;

static inline lock_slot *lock_slot_at(lock_place place)
{
    return &lock_slots[place >> 32];
}

/* Maps the table at once: the first lock may be opened after a fork. False after host->fail. */
bool lock_table_init(const plait_host *given);

/* Each process joins before its first lock. Once two pid namespaces have joined, waiters must poll:
 * the kernel frees the mutex that a dying thread waits for, if its holder has the same thread id.
 */
void lock_table_join(void);
bool lock_table_may_block(void);

/* Finds a name, or with `add` gives it a slot. PLAIT_ETIMEOUT, with no error set, if the table
 * stays busy. */
int lock_table_find(const char *name, bool add, lock_place *place);

int lock_table_find_seat(const lock_slot *slot, unsigned seat, bool add, lock_place *place);

/* Takes a robust mutex, even from a dead holder. */
static inline bool lock_robust(pthread_mutex_t *mutex, double timeout)
{
    const int number =
        timeout > 0 ? pl_mutex_lock_within(mutex, timeout) : pthread_mutex_trylock(mutex);
    return __builtin_expect(number == 0, 1) ||
           (number == EOWNERDEAD && pthread_mutex_consistent(mutex) == 0);
}

#endif
