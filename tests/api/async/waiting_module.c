/* A module whose constructor waits for submitted calls. */
#include <plait.h>

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((visibility("default"))) int slow_code, forked_code, loading_code;
__attribute__((visibility("default"))) char loading_message[256];
__attribute__((visibility("default"))) plait_future *loading_future;

/* For longer than a wait lasts before it looks for a thread that needs the linker. */
static int take_long(const plait_call *call)
{
    (void)call;
    usleep(1200000);
    return 0;
}

static int load(const plait_call *call)
{
    (void)call;
    void *program = dlopen(NULL, RTLD_NOW);
    return program == NULL || dlclose(program) != 0;
}

static int submit_and_get(plait_fn *fn, const char *settings, plait_future **future)
{
    PLAIT_SCOPE(settings);
    const int code = plait_submit(future, &(plait_job){.fn = fn});
    return code != PLAIT_OK ? code : plait_future_get(*future, NULL);
}

__attribute__((constructor)) static void wait_for_calls(void)
{
    plait_future *future = NULL;
    slow_code = submit_and_get(take_long, "backend=pthreads", &future);
    plait_future_free(future);
    forked_code = submit_and_get(load, "backend=fork", &future);
    plait_future_free(future);
    loading_code = submit_and_get(load, "backend=pthreads", &loading_future);
    snprintf(loading_message, sizeof loading_message, "%s", plait_last_error()->message);
}
