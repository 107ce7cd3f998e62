/* Every access to a mailbox's state, to the hints and to the counts is sequentially consistent. */
#include "pool/helpers.h"

#include "base/global.h"
#include "common/memory.h"

#include <plait/settings.h>

#include <errno.h>
#include <string.h>

#define MOST_THREADS 32768U

pl_census pl_helpers;

static pl_helper *_Atomic records[MOST_THREADS];
/* A bit is set for each idle helper, and for some that are not: only a search clears one. So jobs
 * that go to the same helpers again and again write nothing here. */
static _Alignas(PL_CACHE_LINE) _Atomic uint64_t hints[MOST_THREADS / 64];

static PL_THREAD_LOCAL bool is_helper;

pl_helper *pl_helper_at(unsigned number)
{
    return atomic_load(&records[number]);
}

static bool is_idle(uint32_t state)
{
    return state == PL_IDLE || state == PL_NUDGED || state == PL_ASLEEP;
}

static void hint(const pl_helper *helper)
{
    _Atomic uint64_t *word = &hints[helper->number / 64];
    const uint64_t bit = UINT64_C(1) << helper->number % 64;
    if ((atomic_load(word) & bit) == 0)
        atomic_fetch_or(word, bit);
}

uint32_t pl_helper_reserve(pl_helper *helper)
{
    uint32_t state = PL_IDLE;
    while (!atomic_compare_exchange_weak(&helper->state, &state, PL_RESERVED))
        if (!is_idle(state))
            return PL_BUSY;
    return state;
}

static bool ends_up_idle(const pl_helper *helper)
{
    uint32_t state = 0;
    for (unsigned tries = 0; (state = atomic_load(&helper->state)) == PL_TAKING;)
        pl_back_off(tries++);
    return is_idle(state);
}

/* A helper sets its state and then reads its hint, so one of us sees what the other wrote. */
static bool is_idle_or_forgotten(const pl_helper *helper)
{
    if (ends_up_idle(helper))
        return true;
    atomic_fetch_and(&hints[helper->number / 64], ~(UINT64_C(1) << helper->number % 64));
    if (!ends_up_idle(helper))
        return false;
    hint(helper);
    return true;
}

pl_helper *pl_helper_find(size_t stack_size, bool fresh, uint32_t *was)
{
    for (unsigned first = 0; first < atomic_load(&pl_helpers.records); first += 64) {
        for (uint64_t bits = atomic_load(&hints[first / 64]); bits != 0; bits &= bits - 1) {
            pl_helper *helper = pl_helper_at(first + (unsigned)__builtin_ctzll(bits));
            while (is_idle_or_forgotten(helper) && atomic_load(&helper->stack_size) >= stack_size &&
                   !(fresh && atomic_load(&helper->state) == PL_NUDGED))
                if ((*was = pl_helper_reserve(helper)) != PL_BUSY)
                    return helper;
        }
    }
    return NULL;
}

/* Under PL_GLOBAL_POOL. */
static pl_helper *unused_record(void)
{
    const unsigned count = atomic_load(&pl_helpers.records);
    for (unsigned i = 0; atomic_load(&pl_helpers.threads) < count && i < count; i++)
        if (atomic_load(&pl_helper_at(i)->state) == PL_GONE)
            return pl_helper_at(i);
    pl_helper *added = count < MOST_THREADS ? pl_malloc_aligned(sizeof *added) : NULL;
    if (added == NULL)
        return NULL;
    memset(added, 0, sizeof *added);
    added->number = count;
    atomic_store(&records[count], added);
    atomic_store(&pl_helpers.records, count + 1);
    return added;
}

static void forget(pl_helper *helper)
{
    pl_global_lock(PL_GLOBAL_POOL);
    atomic_store(&helper->working, false);
    atomic_store(&helper->state, PL_GONE);
    atomic_fetch_sub(&pl_helpers.threads, 1);
    pl_global_unlock(PL_GLOBAL_POOL);
}

pl_helper *pl_helper_start(unsigned most, size_t stack_size, void *(*serve)(void *), int *failure)
{
    *failure = 0;
    if (atomic_load(&pl_helpers.threads) >= most)
        return NULL;
    if (!is_helper)
        atomic_store(&pl_helpers.cpus, plait_cpus());
    pl_global_lock(PL_GLOBAL_POOL);
    const bool wanted = atomic_load(&pl_helpers.threads) < most;
    pl_helper *helper = wanted ? unused_record() : NULL;
    if (helper != NULL) {
        atomic_store(&helper->state, PL_RESERVED);
        atomic_store(&helper->stack_size, stack_size);
        atomic_fetch_add(&pl_helpers.threads, 1);
    }
    pl_global_unlock(PL_GLOBAL_POOL);
    if (helper == NULL) {
        *failure = wanted ? ENOMEM : 0;
        return NULL;
    }
    pl_fence_prepare();
    helper->steered = false;
    *failure = pl_thread_spawn(&helper->thread, stack_size, serve, helper);
    if (*failure != 0) {
        forget(helper);
        return NULL;
    }
    pthread_detach(helper->thread);
    return helper;
}

/* A kernel may put a thread that it wakes on the waker's CPU, to wait there while another is idle.
 */
static bool steer_away(pl_helper *sleeper)
{
    const int here = sched_getcpu();
    if (here < 0 ||
        pthread_getaffinity_np(sleeper->thread, sizeof sleeper->cpus, &sleeper->cpus) != 0)
        return false;
    cpu_set_t elsewhere = sleeper->cpus;
    CPU_CLR((size_t)here, &elsewhere);
    return pthread_setaffinity_np(sleeper->thread, sizeof elsewhere, &elsewhere) == 0;
}

void pl_helper_deliver(pl_helper *helper, uint32_t was, const pl_mail *mail)
{
    if (was == PL_ASLEEP) {
        /* Two are worth three more system calls: the first to wake, since the rest wait for it, and
         * the one for the last CPU, which a thread of the program's is likely to give up soon. */
        const unsigned awake = atomic_fetch_add(&pl_helpers.awake, 1);
        const unsigned cpus = atomic_load(&pl_helpers.cpus);
        if (cpus > 1 && (awake == 0 || (is_helper && awake == cpus - 1)))
            helper->steered = steer_away(helper);
    }
    if (mail != NULL)
        helper->mail = *mail;
    atomic_store(&helper->state, mail != NULL ? PL_MAILED : PL_NUDGED);
    if (mail == NULL)
        hint(helper);
    if (was == PL_ASLEEP)
        pl_futex_wake(&helper->state, 1);
}

void pl_helper_set_idle(pl_helper *self)
{
    /* Relaxed: it is only advice, and the store below publishes it. */
    atomic_store_explicit(&self->working, false, memory_order_relaxed);
    atomic_store(&self->state, PL_IDLE);
    hint(self);
}

uint32_t pl_helper_settle(pl_helper *self)
{
    is_helper = true;
    uint32_t state = 0;
    for (unsigned tries = 0; (state = atomic_load(&self->state)) == PL_RESERVED;)
        pl_back_off(tries++);
    if (self->steered) {
        sched_setaffinity(0, sizeof self->cpus, &self->cpus);
        self->steered = false;
    }
    return state;
}

void pl_helper_sleep(pl_helper *self)
{
    uint32_t idle = PL_IDLE;
    /* Counted first, so that whoever wakes it never finds it still counted. */
    atomic_fetch_sub(&pl_helpers.awake, 1);
    if (!atomic_compare_exchange_strong(&self->state, &idle, PL_ASLEEP)) {
        atomic_fetch_add(&pl_helpers.awake, 1);
        return;
    }
    while (atomic_load(&self->state) == PL_ASLEEP)
        pl_futex_wait(&self->state, PL_ASLEEP, PLAIT_FOREVER);
}

bool pl_helper_retire(pl_helper *self, unsigned least)
{
    if (atomic_load(&pl_helpers.threads) <= least)
        return false;
    uint32_t idle = PL_IDLE;
    pl_global_lock(PL_GLOBAL_POOL);
    /* Counted first, so that a sender who finds it gone also finds room for another. */
    const bool retired = atomic_fetch_sub(&pl_helpers.threads, 1) > least &&
                         atomic_compare_exchange_strong(&self->state, &idle, PL_GONE);
    if (retired)
        atomic_fetch_sub(&pl_helpers.awake, 1);
    else
        atomic_fetch_add(&pl_helpers.threads, 1);
    pl_global_unlock(PL_GLOBAL_POOL);
    return retired;
}

void pl_helper_lose(pl_helper *self)
{
    atomic_fetch_sub(&pl_helpers.awake, 1);
    forget(self);
}

void pl_helpers_forget(void)
{
    for (unsigned i = 0; i < pl_helpers.records; i++) {
        hints[i / 64] = 0;
        pl_helper_at(i)->working = false;
        pl_helper_at(i)->state = PL_GONE;
    }
    pl_helpers.threads = pl_helpers.awake = 0;
    is_helper = false;
}
