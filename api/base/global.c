#include "common/thread.h"

#include "base/global.h"

#include <pthread.h>
#include <stddef.h>

unsigned pl_forks;

static pthread_mutex_t mutexes[PL_GLOBALS];
static void (*hooks[PL_GLOBALS])(void);

/* A plugin's constructor runs under the loader's mutex, and may fork. */
static PL_THREAD_LOCAL unsigned held;

static void before_fork(void)
{
    for (size_t i = 0; i < PL_GLOBALS; i++)
        if ((held & 1U << i) == 0)
            pthread_mutex_lock(&mutexes[i]);
}

static void after_fork(void)
{
    for (size_t i = PL_GLOBALS; i-- > 0;)
        if ((held & 1U << i) == 0)
            pthread_mutex_unlock(&mutexes[i]);
}

static void in_child(void)
{
    pl_forks++;
    after_fork();
    for (size_t i = PL_GLOBALS; i-- > 0;)
        if (hooks[i] != NULL)
            hooks[i]();
}

static void install(void)
{
    /* A child forked in the middle of this runs it again, and must not get the handlers twice. */
    if (pl_forks != 0)
        return;
    for (size_t i = 0; i < PL_GLOBALS; i++)
        pthread_mutex_init(&mutexes[i], NULL);
    pthread_atfork(before_fork, after_fork, in_child);
}

void pl_watch_forks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
}

void pl_global_lock(pl_global which)
{
    pl_watch_forks();
    pthread_mutex_lock(&mutexes[which]);
    held |= 1U << which;
}

void pl_global_unlock(pl_global which)
{
    held &= ~(1U << which);
    pthread_mutex_unlock(&mutexes[which]);
}

void pl_global_on_fork(pl_global which, void (*hook)(void))
{
    hooks[which] = hook;
}
