#include "module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LONGEST_BASE (NAME_MAX - (sizeof DIR_ARBITER_SUFFIX - 1))

const plait_host *dir_host;

static int check_name(const char *name, const char *base)
{
    if (*base == '\0')
        return dir_host->fail(PLAIT_EINVAL, "%s cannot be a dir lock; name a path below it", name);
    if (strlen(base) > LONGEST_BASE)
        return dir_host->fail(PLAIT_ELIMIT,
                              "the last part of a dir lock's path may have %zu bytes, not %zu",
                              LONGEST_BASE, strlen(base));
    const char *dot = strrchr(base, '.');
    if (dot != NULL && strcmp(dot, DIR_ARBITER_SUFFIX) == 0)
        return dir_host->fail(PLAIT_EINVAL,
                              "%s cannot be a dir lock, since names that end in " DIR_ARBITER_SUFFIX
                              " hold the state of other locks; choose another name",
                              name);
    return PLAIT_OK;
}

static int open_lock(void **opened, const char *name)
{
    const char *slash = strrchr(name, '/');
    if (slash == NULL)
        return dir_host->fail(PLAIT_EINVAL, "a dir lock needs a path, not \"%s\"", name);
    const char *base = slash + 1;
    const int code = check_name(name, base);
    if (code != PLAIT_OK)
        return code;
    dir_lock *lock = calloc(1, sizeof *lock + (size_t)(base - name) + 1);
    if (lock == NULL)
        return dir_host->fail(PLAIT_ENOMEM, "out of memory for the lock %s", name);
    lock->name = name;
    lock->base = base;
    memcpy(lock->directory, name, (size_t)(base - name));
    snprintf(lock->arbiter, sizeof lock->arbiter, "%s" DIR_ARBITER_SUFFIX, base);
    if (gethostname(lock->host, sizeof lock->host) != 0)
        lock->host[0] = '\0';
    lock->self = dir_process_self(lock->host);
    pthread_mutex_init(&lock->mutex, NULL);
    *opened = lock;
    return PLAIT_OK;
}

static void close_lock(void *opened)
{
    dir_lock *lock = opened;
    pthread_mutex_destroy(&lock->mutex);
    free(lock);
}

static const plait_setting settings[] = {
    {"foreign_timeout", PLAIT_SETTING_DURATION, 0, "2m",
     "How long a lock that states no lease, such as Theano's or a garbled one, may stay unchanged",
     "10ms.."},
    {0},
};

static const plait_lock_backend backend = {
    .size = sizeof backend,
    .extent = PLAIT_LOCK_CLUSTER,
    .flags = PLAIT_LOCK_FILES | PLAIT_LOCK_LEASED | PLAIT_LOCK_SHARED,
    .acquire = dir_acquire,
    .release = dir_release,
    .withdraw = dir_withdraw,
    .renew = dir_renew,
    .open = open_lock,
    .close = close_lock,
    .owner = dir_owner,
    .evict = dir_evict,
    .readers = dir_readers,
};

static const plait_plugin plugin = {
    .size = sizeof plugin,
    .name = "dir",
    .summary = "Leased locks in a directory that machines share",
    .settings = settings,
    .lock = &backend,
};

const plait_plugin *plait_plugin_init(const plait_host *host)
{
    dir_host = host;
    return &plugin;
}
