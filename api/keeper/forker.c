#include "keeper/forker.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/mutex.h"
#include "common/thread.h"

/* False if the time ran out first. */
static bool await_errand(pl_forker *self, double seconds)
{
    const double end = pl_now() + seconds;
    pthread_mutex_lock(&self->mutex);
    while (self->errand == NULL && pl_cond_wait_until(&self->changed, &self->mutex, end))
        continue;
    const bool given = self->errand != NULL;
    pthread_mutex_unlock(&self->mutex);
    return given;
}

static void set_errand(pl_forker *self, pl_forker_errand *errand)
{
    pthread_mutex_lock(&self->mutex);
    self->errand = errand;
    pthread_mutex_unlock(&self->mutex);
    pthread_cond_broadcast(&self->changed);
}

static void *serve(void *argument)
{
    pl_forker *self = argument;
    for (;;) {
        const double seconds = self->tick != NULL ? self->tick(self->context) : PLAIT_FOREVER;
        if (seconds < 0) {
            pthread_detach(pthread_self());
            return NULL;
        }
        if (!await_errand(self, seconds))
            continue;
        self->errand(self->argument);
        if (self->last)
            return NULL;
        set_errand(self, NULL);
    }
}

int pl_forker_run(pl_forker *self, pl_forker_errand *errand, void *argument)
{
    if (!self->started) {
        self->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        pl_cond_init(&self->changed);
    }
    pthread_mutex_lock(&self->mutex);
    const int number =
        self->started ? 0 : pl_thread_spawn(&self->thread, self->stack_size, serve, self);
    if (number == 0) {
        self->started = true;
        self->errand = errand;
        self->argument = argument;
        pthread_cond_broadcast(&self->changed);
        while (self->errand != NULL)
            pthread_cond_wait(&self->changed, &self->mutex);
    }
    pthread_mutex_unlock(&self->mutex);
    return number == 0 ? PLAIT_OK : pl_fail_errno(number, "cannot start a thread");
}

void pl_forker_end(pl_forker *self, pl_forker_errand *errand, void *argument)
{
    if (!self->started || pthread_equal(self->thread, pthread_self())) {
        errand(argument);
        return;
    }
    self->last = true;
    self->argument = argument;
    set_errand(self, errand);
    pthread_join(self->thread, NULL);
}
