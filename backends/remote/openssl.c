#include "openssl.h"

#include "../common/forks.h"

#include <openssl/ssl.h>

static pthread_rwlock_t in_use = FORK_BAR_INITIALIZER;
static bool watching;

static void before_fork(void)
{
    pthread_rwlock_wrlock(&in_use);
}

static void in_parent(void)
{
    pthread_rwlock_unlock(&in_use);
}

static void in_child(void)
{
    watching = true;
    fork_bar_lift_in_child(&in_use);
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
    pthread_rwlock_rdlock(&in_use);
    /* Plait's locks are released after the exit handlers have run. */
    if (watching && OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL) == 1)
        return true;
    pthread_rwlock_unlock(&in_use);
    return false;
}

void remote_openssl_leave(const bool *entered)
{
    if (*entered)
        pthread_rwlock_unlock(&in_use);
}
