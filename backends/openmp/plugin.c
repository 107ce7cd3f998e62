/* A team that is one parallel region, so that it shares threads with the program's own OpenMP. */
#include "common/thread.h"

#include "lock.h"

#include <plait/plugin.h>

#include <fcntl.h>
#include <omp.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A job that ends within this time is better off without help. */
#define HEAD_START_SECONDS 3e-6

static const plait_host *host;
static unsigned forks_at_start;
static bool forked_at_start;

static PL_THREAD_LOCAL struct {
    unsigned stamp; /* the number of forks, plus one */
    bool needs_proxy;
    unsigned workers; /* in its latest region */
} own;

typedef struct region {
    plait_work work;
    unsigned workers;
} region;

/* The runtime's threads inherit the opener's signal mask, and it may pin the opener. */
static void open_first_region(region job)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
    sigset_t blocked;
    sigset_t mask;
    cpu_set_t cpus[8];
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    const bool bound =
        omp_get_proc_bind() != omp_proc_bind_false && sched_getaffinity(0, sizeof cpus, cpus) == 0;
    pthread_sigmask(SIG_BLOCK, &blocked, &mask);
#pragma omp parallel num_threads(job.workers)
    {
        if (omp_get_thread_num() == 0) {
            pthread_sigmask(SIG_SETMASK, &mask, NULL);
            if (bound)
                sched_setaffinity(0, sizeof cpus, cpus);
        }
        host->join(job.work);
    }
}

static void open_region(region job)
{
    _Alignas(64) atomic_bool ended = false;
#pragma omp parallel num_threads(job.workers) firstprivate(job) shared(ended)
    if (omp_get_thread_num() == 0) {
        host->join(job.work);
        atomic_store_explicit(&ended, true, memory_order_relaxed);
    } else if (!atomic_load_explicit(&ended, memory_order_relaxed)) {
        const double until = host->now() + HEAD_START_SECONDS;
        while (!atomic_load_explicit(&ended, memory_order_relaxed) && host->now() < until)
            plait_cpu_pause();
        if (!atomic_load_explicit(&ended, memory_order_relaxed))
            host->join(job.work);
    }
}

static void *proxy(void *argument)
{
    open_first_region(*(const region *)argument);
    return NULL;
}

static int team(plait_work work, unsigned workers)
{
    region job = {work, workers};
    /* In a forked child, the thread that forked may wait for ever for its parent's team. */
    if (own.stamp != *host->forks + 1) {
        own.stamp = *host->forks + 1;
        own.needs_proxy =
            (forked_at_start || *host->forks != forks_at_start) && syscall(SYS_gettid) == getpid();
    }
    if (own.needs_proxy) {
        pthread_t thread;
        job.workers--;
        if (host->thread_start(&thread, proxy, &job) == PLAIT_OK) {
            host->join(work);
            pthread_join(thread, NULL);
        }
    } else if (own.workers != workers) {
        own.workers = workers;
        open_first_region(job);
    } else {
        open_region(job);
    }
    return PLAIT_OK;
}

/* Whether this process was forked and has not run exec since; true if that cannot be learnt. */
static bool is_a_fork(void)
{
    enum { FLAGS_FIELD = 9, FORKED_WITHOUT_EXEC = 0x40 };
    char text[512];
    const int fd = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return true;
    const ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[size > 0 ? size : 0] = '\0';
    const char *at = strrchr(text, ')');
    for (int field = 2; at != NULL && field < FLAGS_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at == NULL || (strtoul(at, NULL, 10) & FORKED_WITHOUT_EXEC) != 0;
}

const plait_plugin *plait_plugin_init(const plait_host *given)
{
    static plait_plugin plugin = {
        .size = sizeof plugin,
        .capabilities = PLAIT_CAP_SHARED_MEMORY,
        .name = "openmp",
        .summary = "The OpenMP runtime's threads, shared with the program's own",
        .team = team,
    };
    host = given;
    forks_at_start = *host->forks;
    forked_at_start = is_a_fork();
    plugin.lock = openmp_lock_init(host);
    return &plugin;
}
