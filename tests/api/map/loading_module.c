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
