#include "forker.h"

#include "common/clock.h"
#include "common/mutex.h"

/* False if the time ran out first. */
static bool await_errand(forker *self, double seconds)
{
    const double end = pl_now() + seconds;
    pthread_mutex_lock(&self->mutex);
    while (self->errand == NULL && pl_cond_wait_until(&self->changed, &self->mutex, end))
        continue;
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
        pl_cond_init(&self->changed);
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
