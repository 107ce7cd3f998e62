/* Fails each allocation and system call in turn: the answer is right or an error, the next call
 * works, and nothing leaks. Cold runs begin in a process that has not used the library yet. */
#include "support/inject.h"
#include "support/support.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ITEMS 6U
/* What a scenario returns when the library said that all was well, and it was not. */
#define WRONG (-1)

static int emit_index(const plait_call *call)
{
    if (call->attempt == 0 && call->index == 2)
        return plait_fail(call, "once");
    return plait_emit(call, &call->index, sizeof call->index);
}
PLAIT_TASK(emit_index);

static int give_index(const plait_call *call)
{
    *(size_t *)call->out = call->index;
    return 0;
}
PLAIT_TASK(give_index);

static int add_pair(const plait_call *call)
{
    *(size_t *)call->out = ((const size_t *)call->in)[0] + ((const size_t *)call->in)[1];
    return 0;
}

static bool holds(plait_bytes result, size_t index)
{
    return result.size == sizeof index && memcmp(result.data, &index, sizeof index) == 0;
}

static void ignore(const plait_progress *progress, void *context)
{
    (void)progress, (void)context;
}

static int map(void)
{
    const plait_bytes in[ITEMS] = {{"a", 1}, {"bc", 2}};
    plait_bytes out[ITEMS];
    int code = plait_map(&(plait_job){.fn = emit_index,
                                      .count = ITEMS,
                                      .in_bytes = in,
                                      .out_bytes = out,
                                      .retries = 1,
                                      .on_progress = ignore});
    for (size_t i = 0; i < ITEMS && code == PLAIT_OK; i++)
        code = holds(out[i], i) ? code : WRONG;
    plait_bytes_free(out, ITEMS);
    return code;
}

/* The thread keeps its small map, whose memory a wider job replaces. */
static int kept_map(void)
{
    size_t out[16];
    const plait_job small = {.fn = give_index, .count = 2, .out = out, .out_size = sizeof *out};
    int code = PLAIT_OK;
    for (int round = 0; round < 200 && code == PLAIT_OK; round++)
        code = plait_map(&small);
    if (code != PLAIT_OK)
        return code;
    {
        PLAIT_SCOPE("workers=16");
        plait_job wide = small;
        wide.count = 16;
        wide.keep_going = 1;
        plait_map(&wide);
    }
    out[1] = 0;
    code = plait_map(&small);
    return code == PLAIT_OK && out[1] != 1 ? WRONG : code;
}

static int reduce(void)
{
    size_t sum = 0;
    const int code = plait_reduce(&(plait_job){.fn = give_index,
                                               .combine = add_pair,
                                               .count = ITEMS,
                                               .out = &sum,
                                               .out_size = sizeof sum});
    return code == PLAIT_OK && sum != ITEMS * (ITEMS - 1) / 2 ? WRONG : code;
}

static int source(plait_feed *feed, void *context)
{
    (void)context;
    feed->data = "abcdef";
    feed->size = feed->index;
    return feed->index < ITEMS ? PLAIT_OK : PLAIT_END;
}

static int sink(const plait_result *result, void *context)
{
    size_t *right = context;
    *right += result->index == *right && holds(result->out, result->index);
    return 0;
}

static int stream(void)
{
    size_t right = 0;
    plait_job job = {
        .fn = emit_index, .source = source, .sink = sink, .context = &right, .retries = 1};
    int code = plait_cancel_new(&job.cancel);
    if (code == PLAIT_OK)
        code = plait_stream(&job);
    plait_cancel_free(job.cancel);
    return code == PLAIT_OK && right != ITEMS ? WRONG : code;
}

static int lock_at(plait_reach reach)
{
    plait_lock *lock = NULL;
    int code = plait_lock_open(&lock, "faults", reach);
    if (code == PLAIT_OK)
        code = plait_lock_acquire(lock, 60);
    if (code == PLAIT_OK) {
        const bool has_token = plait_lock_token(lock) != 0;
        code = plait_lock_release(lock);
        code = has_token ? code : WRONG;
    }
    plait_lock_close(lock);
    return code;
}

static int workers_lock(void)
{
    return lock_at(PLAIT_REACH_WORKERS);
}

static int host_lock(void)
{
    return lock_at(PLAIT_REACH_HOST);
}

static int cluster_lock(void)
{
    return lock_at(PLAIT_REACH_CLUSTER);
}

typedef struct scenario {
    const char *name;
    int (*run)(void);
    const char *settings;
} scenario;

static int run_once(const scenario *trial)
{
    PLAIT_SCOPE(trial->settings);
    return trial->run();
}

_Noreturn static void give_up(const scenario *trial, long number, const char *call,
                              const char *what)
{
    fprintf(stderr, "%s (%s), call %ld (%s): %s: %s\n", trial->name, trial->settings, number, call,
            what, plait_last_error()->message);
    _exit(EXIT_FAILURE);
}

/* Returns the function that failed, or NULL if the scenario makes fewer calls. */
static const char *run_with_fault(const scenario *trial, long number)
{
    alarm(120);
    inject_arm(number);
    const int code = run_once(trial);
    const char *call = inject_disarm();
    if (code == WRONG || (code != PLAIT_OK && (call == NULL || plait_last_error()->code != code)))
        give_up(trial, number, call, "a wrong answer, or an error with no cause");
    if (run_once(trial) != PLAIT_OK)
        give_up(trial, number, call, "the next call failed");
    return call;
}

static bool in_child(const scenario *trial, long number, bool (*body)(const scenario *, long))
{
    const pid_t child = fork();
    if (child == 0)
        _exit(body(trial, number) ? 10 : 11);
    int status = 0;
    waitpid(child, &status, 0);
    if (!WIFEXITED(status) || WEXITSTATUS(status) < 10)
        give_up(trial, number, "?", WIFEXITED(status) ? "see above" : strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status) == 10;
}

static bool run_cold(const scenario *trial, long number)
{
    return run_with_fault(trial, number) != NULL;
}

extern int __lsan_do_recoverable_leak_check(void) __attribute__((weak));

/* Pools and caches grow now and then; a leak grows every time. */
static bool run_warm(const scenario *trial, long first)
{
    run_once(trial);
    const char *call = "";
    for (long number = first; call != NULL; number++) {
        for (int growths = 0;; growths++) {
            const long before = inject_live_blocks() + (long)test_fd_count();
            call = run_with_fault(trial, number);
            if (inject_live_blocks() + (long)test_fd_count() <= before)
                break;
            if (growths == 8)
                give_up(trial, number, call, "memory or a descriptor leaks");
        }
    }
    return __lsan_do_recoverable_leak_check == NULL || __lsan_do_recoverable_leak_check() == 0;
}

int main(void)
{
    /* Not plait_is_worker, which would load the settings and plugins that trials load anew. */
    if (getenv("PLAIT_SERVE_ROLE") != NULL)
        return plait_serve();
    static const scenario trials[] = {
        {"map", map, "backend=serial"},
        {"map", map, "backend=pthreads workers=3"},
        {"map", map, "backend=fork workers=2"},
        {"map", map, "backend=fork workers=2 fork.warm=true"},
        {"map", map, "backend=exec workers=2"},
        {"kept map", kept_map, "backend=pthreads workers=2"},
        {"reduce", reduce, "backend=pthreads workers=3"},
        {"reduce", reduce, "backend=fork workers=2"},
        {"stream", stream, "backend=pthreads workers=3"},
        {"stream", stream, "backend=fork workers=2"},
        {"workers' lock", workers_lock, ""},
        {"host lock", host_lock, ""},
        {"cluster lock", cluster_lock, ""},
    };
    setenv("PLAIT_LOCK_DIR", test_directory(), 1);
    setenv("PLAIT_LOCK_CLUSTER_DIR", test_directory(), 1);
    mallopt(M_PERTURB, 0x55); /* so that a use of freed memory shows */
    inject_init();
    for (const scenario *trial = trials; trial < trials + sizeof trials / sizeof *trials; trial++) {
        long calls = 0;
        while (in_child(trial, calls + 1, run_cold))
            calls++;
        printf("%s (%s): %ld calls failed in turn\n", trial->name, trial->settings, calls);
        fflush(stdout);
        if (calls < 10 || !in_child(trial, 1, run_warm))
            give_up(trial, calls, "?", "too few calls were seen, or memory leaks");
    }
    return EXIT_SUCCESS;
}
