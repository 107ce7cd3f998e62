#include "forker.h"

#include <errno.h>
#include <time.h>

/* False if the time ran out first. */
static bool await_errand(forker *self, double seconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    const double span = (seconds < 1e8 ? seconds : 1e8) + (double)deadline.tv_nsec * 1e-9;
    deadline.tv_sec += (time_t)span;
    deadline.tv_nsec = (long)((span - (double)(time_t)span) * 999999999.0);

    pthread_mutex_lock(&self->mutex);
    int number = 0;
    while (self->errand == NULL && number != ETIMEDOUT)
        number = pthread_cond_clockwait(&self->changed, &self->mutex, CLOCK_MONOTONIC, &deadline);
    const bool given = self->errand != NULL;
    pthread_mutex_unlock(&self->mutex);
    return given;
}

static void set_errand(forker *self, forker_errand *errand)
{
    pthread_mutex_lock(&self->mutex);
    self->errand = errand;
    pthread_mutex_unlock(&self->mutex);
    pthread_cond_broadcast(&self->changed);
}

static void *serve(void *argument)
{
    forker *self = argument;
    for (;;) {
        const double seconds = self->tick != NULL ? self->tick(self->context) : PLAIT_FOREVER;
        if (seconds < 0) {
            pthread_detach(pthread_self());
            return NULL;
        }
        if (!await_errand(self, seconds))
            continue;
        self->errand(self->context);
        if (self->last)
            return NULL;
        set_errand(self, NULL);
    }
}

int forker_run(forker *self, forker_errand *errand)
{
    if (!self->started) {
        self->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        self->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    }
    pthread_mutex_lock(&self->mutex);
    const int code = self->started ? PLAIT_OK : fork_host->thread_start(&self->thread, serve, self);
    if (code == PLAIT_OK) {
        self->started = true;
        self->errand = errand;
        pthread_cond_broadcast(&self->changed);
        while (self->errand != NULL)
            pthread_cond_wait(&self->changed, &self->mutex);
    }
    pthread_mutex_unlock(&self->mutex);
    return code;
}

void forker_end(forker *self, forker_errand *errand)
{
    if (!self->started || pthread_equal(self->thread, pthread_self())) {
        errand(self->context);
        return;
    }
    self->last = true;
    set_errand(self, errand);
    pthread_join(self->thread, NULL);
}
