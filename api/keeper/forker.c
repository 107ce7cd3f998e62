#include "keeper/forker.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/futex.h"
#include "common/thread.h"

/* The bits of `state`. */
enum { BUSY = 1, ASLEEP = 2 };

/* About as long as small workers take to end. Waking a sleeper would add a tenth to that. */
#define JOIN_SECONDS 400e-6

/* Until the thread is `busy`, or is not. Only one side waits at a time. False if time ran out. */
static bool await_state(pl_forker *self, bool busy, double seconds)
{
    const double end = pl_now() + seconds;
    for (uint32_t state; (((state = atomic_load(&self->state)) & BUSY) != 0) != busy;) {
        const double left = end - pl_now();
        if (left <= 0)
            return false;
        if (atomic_compare_exchange_strong(&self->state, &state, state | ASLEEP))
            pl_futex_wait(&self->state, state | ASLEEP, left);
    }
    return true;
}

static void set_state(pl_forker *self, bool busy)
{
    if ((atomic_exchange(&self->state, busy ? BUSY : 0) & ASLEEP) != 0)
        pl_futex_wake(&self->state, 1);
}

static void *serve(void *argument)
{
    pl_forker *self = argument;
    for (double seconds = PLAIT_FOREVER;;) {
        if (await_state(self, true, seconds)) {
            self->errand(self->argument);
            if (self->last)
                return NULL;
            set_state(self, false);
        }
        seconds = self->tick != NULL ? self->tick(self->context) : PLAIT_FOREVER;
        if (seconds < 0) {
            pthread_detach(pthread_self());
            return NULL;
        }
    }
}

static void give(pl_forker *self, pl_forker_errand *errand, void *argument)
{
    self->errand = errand;
    self->argument = argument;
    set_state(self, true);
}

int pl_forker_run(pl_forker *self, pl_forker_errand *errand, void *argument)
{
    give(self, errand, argument);
    const int number =
        self->started ? 0 : pl_thread_spawn(&self->thread, self->stack_size, serve, self);
    if (number != 0)
        return pl_fail_errno(number, "cannot start a thread");
    self->started = true;
    await_state(self, false, PLAIT_FOREVER);
    return PLAIT_OK;
}

void pl_forker_end(pl_forker *self, pl_forker_errand *errand, void *argument)
{
    if (!self->started || pthread_equal(self->thread, pthread_self())) {
        errand(argument);
        return;
    }
    self->last = true;
    give(self, errand, argument);
    for (const double end = pl_now() + JOIN_SECONDS; pl_yield_until(end);)
        if (pthread_tryjoin_np(self->thread, NULL) == 0)
            return;
    pthread_join(self->thread, NULL);
}
