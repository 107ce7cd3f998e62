/* The process's one pool of threads.
 *
 * Work reaches an idle thread in one of two ways. Work that is known to be worth it is sent to a
 * thread's mailbox. All work is also posted on the board, which a few idle threads watch: they
 * take what is still there after PL_HEAD_START. */
#ifndef PL_POOL_H
#define PL_POOL_H

#include "common/futex.h"
#include "pool/await.h"

typedef struct pl_helper pl_helper;

enum { PL_LAPSED_FOR_NESTED = 1, PL_LAPSED_FOR_JOBS = 2, PL_LAPSED = 3 };

/* What every poster reads. */
typedef struct pl_watch {
    /* A thread may be idle while none watches. A poster clears its bit and sees to that. */
    _Alignas(PL_CACHE_LINE) atomic_uint lapsed;
    atomic_uint watchers;
    atomic_uint shared; /* the most helpers that any one job has asked for */
    atomic_size_t stack_size;
} pl_watch;

extern pl_watch pl_pool;

/* Lets this thread post. The pool's threads end with the last of the program's that has done this,
 * since they would keep the process alive. */
void pl_pool_enrol(void);

void pl_pool_widen(unsigned helpers, size_t stack_size);

/* Before an outermost job. Jobs share their threads, so the pool has as many as the widest needs.
 * They are started when there is work for them. */
static inline void pl_pool_expect(unsigned helpers, size_t stack_size)
{
    if (__builtin_expect(helpers > atomic_load_explicit(&pl_pool.shared, memory_order_relaxed) ||
                             stack_size !=
                                 atomic_load_explicit(&pl_pool.stack_size, memory_order_relaxed),
                         0))
        pl_pool_widen(helpers, stack_size);
}

/* Allows so many more threads, or fewer again, for a job that must not compete for them. */
void pl_pool_set_aside(int helpers);

/* Has `preferred`, which may be NULL, or else any idle or new thread run the grant. Replaces an
 * unread grant for the same offer. False if there is no thread to be had. The offer is still
 * `watched` if it may come to need threads that are not sent for. */
bool pl_pool_send(const pl_grant *grant, pl_helper *preferred, bool watched);

/* Has a certain thread look at the board. False if it has other work. */
bool pl_pool_nudge_helper(pl_helper *helper);
void pl_pool_resume_watch(unsigned lapsed);
/* An outermost job got no thread: see to it that it does not wait for blocked ones. */
void pl_pool_starved(void);
/* False around a short sleep of the library's own, which is no reason to start another helper. */
void pl_pool_set_replaceable(bool replaceable);

/* Follows a posting inside a job. The loads are sequentially consistent: see pl_post. */
static inline void pl_pool_announce(pl_budget *budget)
{
    pl_budget_wake(budget);
    if (__builtin_expect(atomic_load(&pl_pool.lapsed) & PL_LAPSED_FOR_NESTED, 0) &&
        !atomic_load(&budget->full))
        pl_pool_resume_watch(PL_LAPSED_FOR_NESTED);
}

/* Follows the posting of an outermost job that was sent to nobody. */
static inline void pl_pool_announce_job(void)
{
    if (__builtin_expect(atomic_load(&pl_pool.lapsed) != 0, 0))
        pl_pool_resume_watch(PL_LAPSED);
}

/* How many threads can run at once; 0 until the pool has had a thread. */
unsigned pl_pool_cpus(void);

/* What a helper touched first in its last job. It fetches all that at once when mail arrives. */
typedef struct pl_footprint {
    const void *written[3];
    struct {
        const void *start;
        size_t size;
    } read[3];
} pl_footprint;

extern PL_THREAD_LOCAL pl_footprint pl_own_footprint;

/* For a forked child whose only thread has finished the work that it did for another. */
_Noreturn void pl_end_stray_child(void);

/* NULL on a thread that is not the pool's. */
pl_helper *pl_pool_self(void);

/* A grant that an idle thread runs calls this just before it tells the poster that it is done. The
 * poster's next job then finds this thread free. */
void pl_pool_finishing(void);

#endif
