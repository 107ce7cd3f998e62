/* For backends whose workers are programs: each kind of callback forks, and the child returns into
 * the job. The child then runs a job of its own and exits, while the parent waits in the callback.
 * The workers must be in the caller's directory, and be at least two. */
#include <plait.h>

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 60, FAILING = 7 };

typedef enum callback { PROGRESS, ON_ERROR, SOURCE, SINK, COMBINE, NONE } callback;

static struct {
    callback forks;
    bool has_forked;
    bool is_child;
    size_t results;
    size_t errors;
} trial;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "callback %d, in the %s: %s: %s\n", trial.forks,
            trial.is_child ? "child" : "parent", what, plait_last_error()->message);
    exit(1);
}

static void reach(callback which, bool ripe)
{
    require(!trial.is_child || which == COMBINE, "a callback ran after the fork");
    if (which != trial.forks || !ripe || trial.has_forked)
        return;
    trial.has_forked = true;
    const pid_t child = fork();
    trial.is_child = child == 0;
    if (trial.is_child) {
        alarm(60);
        return;
    }
    int status = 0;
    require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "the child failed");
    close(open("child_ended", O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

/* The last item keeps the job under way. */
static int triple(const plait_call *call)
{
    const callback forks = *(const callback *)call->arg;
    while (forks != NONE && call->index == COUNT - 1 && access("child_ended", F_OK) != 0)
        usleep(2000);
    *(size_t *)call->out = 3 * call->index;
    return forks == ON_ERROR && call->index == FAILING;
}
PLAIT_TASK(triple);

static void on_progress(const plait_progress *progress, void *context)
{
    (void)context;
    reach(PROGRESS, progress->done > 0);
}

static void on_error(const plait_error *error, void *context)
{
    (void)error, (void)context;
    trial.errors++;
    reach(ON_ERROR, true);
}

static int source(plait_feed *feed, void *context)
{
    (void)context;
    reach(SOURCE, feed->index == COUNT / 3);
    return feed->index < COUNT ? PLAIT_OK : PLAIT_END;
}

static int sink(const plait_result *result, void *context)
{
    (void)context;
    trial.results +=
        result->error == NULL && *(const size_t *)result->out.data == 3 * trial.results;
    reach(SINK, result->index == 2);
    return 0;
}

static int add(const plait_call *call)
{
    const size_t *pair = call->in;
    *(size_t *)call->out = pair[0] + pair[1];
    reach(COMBINE, true);
    return 0;
}

/* Whether the job gave what it should in this process. */
static bool run_job(callback forks)
{
    size_t out[COUNT] = {0};
    plait_job job = {
        .fn = triple, .out_size = sizeof *out, .arg = &forks, .arg_size = sizeof forks};
    if (forks == SOURCE || forks == SINK) {
        job.source = source;
        job.sink = sink;
        const int code = plait_stream(&job);
        return trial.is_child ? code == PLAIT_ESTATE : code == PLAIT_OK && trial.results == COUNT;
    }
    job.count = COUNT;
    job.out = out;
    if (forks == COMBINE) {
        job.combine = add;
        const int code = plait_reduce(&job);
        return trial.is_child ? code == PLAIT_ESTATE
                              : code == PLAIT_OK && out[0] == 3 * COUNT * (COUNT - 1) / 2;
    }
    job.on_progress = on_progress;
    job.on_error = on_error;
    job.keep_going = 1;
    const int code = plait_map(&job);
    if (trial.is_child)
        return code == PLAIT_ESTATE;
    const size_t failing = forks == ON_ERROR;
    size_t right = 0;
    for (size_t i = 0; i < COUNT; i++)
        right += out[i] == 3 * i || (failing > 0 && i == FAILING);
    return code == (failing > 0 ? PLAIT_EFAILED : PLAIT_OK) && right == COUNT &&
           trial.errors == failing;
}

int main(void)
{
    if (plait_is_worker())
        return plait_serve();
    for (callback forks = PROGRESS; forks < NONE; forks++) {
        unlink("child_ended");
        trial = (__typeof__(trial)){.forks = forks};
        require(run_job(forks) && trial.has_forked, "the job went wrong");
        if (trial.is_child) {
            trial = (__typeof__(trial)){.forks = NONE};
            require(run_job(NONE), "the child's own job went wrong");
            return 0;
        }
    }
    return 0;
}
