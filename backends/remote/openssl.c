#include "openssl.h"

#include "common/fork_bar.h"

#include <openssl/ssl.h>
#include <pthread.h>

static pl_fork_bar in_use;
static bool watching;

static void before_fork(void)
{
    pl_fork_bar_close(&in_use);
}

static void in_parent(void)
{
    pl_fork_bar_open(&in_use);
}

static void in_child(void)
{
    watching = true;
    pl_fork_bar_open(&in_use);
}

/* A child that is forked in the middle of this runs it again. */
static void watch_forks(void)
{
    watching = watching || pthread_atfork(before_fork, in_parent, in_child) == 0;
}

bool remote_openssl_enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pl_fork_bar_enter(&in_use);
    /* Plait's locks are released after the exit handlers have run. */
    if (watching && OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL) == 1)
        return true;
    pl_fork_bar_leave(&in_use);
    return false;
}

void remote_openssl_leave(const bool *entered)
{
    if (*entered)
        pl_fork_bar_leave(&in_use);
}
