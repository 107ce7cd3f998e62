/* Every atomic access without a stated order is sequentially consistent. */
#include "pool/idle.h"

#include "common/clock.h"
#include "pool/pool.h"

#include <plait/plugin.h>

/* In a run of jobs the next one comes within this time, and finds no watch to be handed on. */
#define GRACE_SECONDS 2e-6
#define LOOK_SECONDS 1e-6
#define SPIN_SECONDS 100e-6
/* For a program that pauses between its jobs for a little longer than that. */
#define LONG_SPIN_SECONDS 300e-6
#define NAP_SECONDS 200e-6

pl_watch pl_pool;
PL_THREAD_LOCAL pl_footprint pl_own_footprint;

static PL_THREAD_LOCAL struct {
    pl_board *last_board;
    bool napping; /* it watches, but leaves its CPU to others and so is not counted as awake */
    bool patient; /* its last sleep was short */
    bool crowded; /* it comes from background work, and the rest of that may need its CPU */
} own;

unsigned pl_pool_cpus(void)
{
    return atomic_load_explicit(&pl_helpers.cpus, memory_order_relaxed);
}

/* Only as many spin as there are CPUs beside the caller's. */
static bool may_spin(void)
{
    return atomic_load_explicit(&pl_helpers.awake, memory_order_relaxed) + own.napping <
           pl_pool_cpus() + atomic_load_explicit(&pl_helpers.background, memory_order_relaxed);
}

/* False as soon as something is in the mailbox. Relaxed, since pl_helper_settle reads it again. */
static bool spin(pl_helper *self, double seconds)
{
    const double until = pl_now() + seconds;
    for (unsigned turn = 1; atomic_load_explicit(&self->state, memory_order_relaxed) == PL_IDLE;
         turn++) {
        if (turn % 8 == 0 && pl_now() >= until)
            return true;
        plait_cpu_pause();
    }
    return false;
}

static double patience(void)
{
    if (own.crowded)
        return 0;
    return own.patient ? LONG_SPIN_SECONDS : SPIN_SECONDS;
}

static void set_napping(bool napping)
{
    if (napping != own.napping)
        pl_helpers.awake += napping ? -1U : 1U;
    own.napping = napping;
}

static bool rest(pl_helper *self, double seconds)
{
    set_napping(!may_spin());
    if (!own.napping)
        return spin(self, seconds);
    /* A sender wakes only a helper that is asleep, so this nap may delay its mail. */
    pl_futex_wait(&self->state, PL_IDLE, NAP_SECONDS);
    return self->state == PL_IDLE;
}

/* One pass over the board. It ends early with a grant, or with something in the mailbox. */
static bool look(pl_helper *self, pl_grant *grant, uintptr_t *activity)
{
    pl_search search;
    pl_search_begin(&search, own.last_board);
    while (pl_search_next(&search)) {
        if (!pl_search_proven(&search) && !(own.napping ? rest : spin)(self, PL_HEAD_START))
            return false;
        if (!pl_search_lasts(&search))
            continue;
        uint32_t idle = PL_IDLE;
        if (!atomic_compare_exchange_strong(&self->state, &idle, PL_TAKING))
            return false;
        if (pl_search_take(&search, NULL, grant)) {
            self->state = PL_BUSY;
            own.last_board = search.board;
            return true;
        }
        pl_helper_set_idle(self);
    }
    *activity = search.activity;
    return false;
}

/* Each watcher reads every thread's postings, so their number grows as the logarithm of the CPUs'.
 */
bool pl_idle_begin_watch(void)
{
    const unsigned most = 31U - (unsigned)__builtin_clz(pl_helpers.cpus | 2);
    for (unsigned count = pl_pool.watchers; count < most;)
        if (atomic_compare_exchange_weak(&pl_pool.watchers, &count, count + 1))
            return true;
    return false;
}

bool pl_idle_watch(pl_helper *self, pl_grant *grant)
{
    uintptr_t seen = 0;
    bool granted = false;
    for (double active = pl_now();;) {
        uintptr_t activity = seen;
        granted = look(self, grant, &activity);
        if (granted || self->state != PL_IDLE)
            break;
        if (activity != seen)
            active = pl_now();
        else if (pl_now() - active >= patience())
            break;
        if (!rest(self, activity != seen ? PL_HEAD_START : LOOK_SECONDS))
            break;
        seen = activity;
    }
    set_napping(false);
    /* A poster either sees one of these, or has posted before the last look. */
    pl_pool.watchers--;
    pl_pool.lapsed = PL_LAPSED;
    return granted || (self->state == PL_IDLE && look(self, grant, &seen));
}

bool pl_idle_look(pl_helper *self, pl_grant *grant)
{
    uintptr_t unused = 0;
    return look(self, grant, &unused);
}

void pl_idle_pause(pl_helper *self, bool from_background)
{
    own.crowded = from_background && pl_helpers.background + 1 >= pl_pool_cpus();
    if (may_spin())
        spin(self, GRACE_SECONDS);
}

bool pl_idle_spin(pl_helper *self)
{
    return !may_spin() || spin(self, patience());
}

void pl_idle_sleep(pl_helper *self)
{
    const double since = pl_now();
    pl_helper_sleep(self);
    own.crowded = false;
    own.patient = pl_now() - since < LONG_SPIN_SECONDS - SPIN_SECONDS;
}

void pl_idle_fetch(const pl_helper *self)
{
    const uint32_t state = atomic_load_explicit(&self->state, memory_order_relaxed);
    if (state != PL_RESERVED && state != PL_MAILED)
        return;
    const pl_footprint *last = &pl_own_footprint;
    for (size_t i = 0; i < sizeof last->written / sizeof *last->written; i++)
        pl_prefetch_to_write(last->written[i]);
    for (size_t i = 0; i < sizeof last->read / sizeof *last->read; i++)
        for (size_t at = 0; at < last->read[i].size; at += PL_CACHE_LINE)
            __builtin_prefetch((const void *)((uintptr_t)last->read[i].start + at));
}
