/* Items may use OpenMP after the program and Plait have. In a plain fork, libgomp would hang. */
#include <plait.h>

#include <stdio.h>
#include <unistd.h>

static int count_threads(void)
{
    int threads = 0;
#pragma omp parallel num_threads(3) reduction(+ : threads)
    threads++;
    return threads;
}

static int use_openmp(const plait_call *call)
{
    const int threads = count_threads();
    return threads == 3 ? 0 : plait_fail(call, "%d threads ran, not 3", threads);
}
PLAIT_TASK(use_openmp);

static int do_nothing(const plait_call *call)
{
    (void)call;
    return 0;
}

static int map_under(const char *settings, plait_fn *fn)
{
    PLAIT_SCOPE(settings);
    const int code = plait_map(&(plait_job){.fn = fn, .count = 4});
    if (code != PLAIT_OK)
        fprintf(stderr, "%s: %s\n", settings, plait_last_error()->message);
    return code;
}

int main(void)
{
    alarm(120);
    return count_threads() != 3 || map_under("backend=fork workers=2", use_openmp) != PLAIT_OK ||
           map_under("backend=openmp workers=2", do_nothing) != PLAIT_OK ||
           map_under("backend=fork workers=2", use_openmp) != PLAIT_OK ||
           map_under("backend=fork workers=2 fork.warm=yes", use_openmp) != PLAIT_OK;
}
