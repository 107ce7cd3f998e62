/* A module whose constructor and destructor run jobs that need the dynamic linker. */
#include <plait.h>

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

/* The pause gives any helper the time to come. */
static int use_linker(void *unused)
{
    (void)unused;
    usleep(5000);
    plait_lock *lock = NULL;
    const int code = plait_lock_open(&lock, "loading", PLAIT_REACH_HOST);
    plait_lock_close(lock);
    return code != PLAIT_OK || dlsym(RTLD_DEFAULT, "malloc") == NULL;
}

static int item(const plait_call *call)
{
    (void)call;
    return use_linker(NULL);
}

static int open_lock(const plait_call *call)
{
    (void)call;
    plait_lock *lock = NULL;
    const int code = plait_lock_open(&lock, "loading", PLAIT_REACH_HOST);
    plait_lock_close(lock);
    return code;
}

static void submit_and_wait(unsigned needs)
{
    plait_future *future = NULL;
    if (plait_submit(&future, &(plait_job){.fn = open_lock, .needs = needs}) != PLAIT_OK ||
        plait_future_get(future, NULL) != PLAIT_OK)
        abort();
    plait_future_free(future);
}

/* Before the maps have loaded anything. */
__attribute__((constructor(101))) static void run_futures(void)
{
    submit_and_wait(0);
    PLAIT_SCOPE("backend=fork");
    submit_and_wait(PLAIT_NEED_ISOLATION);
}

static void ignore(const plait_progress *progress, void *context)
{
    (void)progress, (void)context;
}

__attribute__((constructor, destructor)) static void run_jobs(void)
{
    if (plait_map(&(plait_job){.fn = item, .count = 4}) != PLAIT_OK ||
        plait_map(&(plait_job){.fn = item, .count = 2, .on_progress = ignore}) != PLAIT_OK ||
        plait_both(use_linker, NULL, NULL) != PLAIT_OK)
        abort();
}
