/* A library of tasks. It says so when it is loaded, in the file that LOADED names. */
#include <plait.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef FACTOR
#define FACTOR 2
#endif

int of_the_program(void);

__attribute__((constructor)) static void announce(void)
{
    FILE *file = getenv("LOADED") != NULL ? fopen(getenv("LOADED"), "a") : NULL;
    if (file != NULL) {
        fprintf(file, "%d\n", FACTOR);
        fclose(file);
    }
}

__attribute__((noinline)) static int dereference(volatile int *nowhere)
{
    return *nowhere; // NOLINT(clang-analyzer-core.NullDereference): the crash is the test
}

static int multiply(const plait_call *call)
{
    if (call->index == 2 && strcmp(call->arg, "crash") == 0)
        return 1 + dereference(NULL);
    if (call->index == 2 && strcmp(call->arg, "fail") == 0)
        return 1 + plait_fail(call, "as planned");
    *(int *)call->out = FACTOR * (int)call->index;
    return 0;
}
PLAIT_TASK(multiply);

int run(const char *mode)
{
    if (strcmp(mode, "call back") == 0)
        return of_the_program();
    int out[4] = {0};
    const plait_job job = {.fn = multiply,
                           .count = 4,
                           .out = out,
                           .out_size = sizeof *out,
                           .arg = mode,
                           .arg_size = strlen(mode) + 1};
    if ((strcmp(mode, "share") == 0 ? plait_workers_share("/tmp", &out[3]) : plait_map(&job)) == 0)
        return printf("%d\n", out[3]) < 0;
    fprintf(stderr, "%s\n%s", plait_last_error()->message, plait_error_trace(plait_last_error()));
    return 1;
}
