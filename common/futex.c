#include "common/futex.h"

#include "common/clock.h"

#include <plait/plugin.h>

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CROWDED_SECONDS 0.7e-3

static void wait_on(_Atomic uint32_t *word, int operation, uint32_t expected, double timeout)
{
    const struct timespec span = pl_timespec(timeout);
    syscall(SYS_futex, word, operation, expected, timeout > PL_LONGEST_WAIT ? NULL : &span, NULL,
            0);
}

void pl_futex_wait(_Atomic uint32_t *word, uint32_t expected, double timeout)
{
    wait_on(word, FUTEX_WAIT_PRIVATE, expected, timeout);
}

void pl_futex_wake(_Atomic uint32_t *word, int count)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count, NULL, NULL, 0);
}

void pl_futex_wait_shared(_Atomic uint32_t *word, uint32_t expected, double timeout)
{
    wait_on(word, FUTEX_WAIT, expected, timeout);
}

void pl_futex_wake_shared(_Atomic uint32_t *word, int count)
{
    syscall(SYS_futex, word, FUTEX_WAKE, count, NULL, NULL, 0);
}

bool pl_spin_while(const _Atomic uint32_t *word, uint32_t expected, double seconds)
{
    double end = 0;
    for (unsigned turn = 1; atomic_load_explicit(word, memory_order_acquire) == expected; turn++) {
        plait_cpu_pause();
        if (turn == 4)
            end = pl_now() + seconds;
        else if (turn % 8 == 0 && pl_now() >= end)
            return false;
    }
    return true;
}

/* A sleeper that is woken runs at once, but one that has yielded to a busy process waits out that
 * one's time slice. Such losses are kept to a thirtieth of the time. */
bool pl_yield_until(double end)
{
    static _Atomic double crowded_until;
    const double before = pl_now();
    if (before >= end || before < atomic_load_explicit(&crowded_until, memory_order_relaxed))
        return false;
    sched_yield();
    const double lost = pl_now() - before;
    if (lost > CROWDED_SECONDS)
        atomic_store_explicit(&crowded_until, before + pl_sooner(30 * lost, 0.5),
                              memory_order_relaxed);
    return true;
}

void pl_sleep(double seconds)
{
    _Atomic uint32_t never = 0;
    pl_futex_wait(&never, 0, seconds);
}

void pl_back_off(unsigned tries)
{
    /* Yielding alone would starve a holder of lower priority. */
    if (tries < 200)
        plait_cpu_pause();
    else if (tries < 300)
        sched_yield();
    else
        pl_sleep(50e-6);
}
