/* The floor of a fork pool: a fork and a wait for each worker, with results in shared memory. */
#include "bench.h"
#include "runtime.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_ITEMS = 1024 };

static unsigned children;
static uint32_t *results;

double runtime_run(runtime_split split, unsigned workers, double (*body)(void))
{
    (void)split;
    children = workers;
    results = mmap(NULL, MOST_ITEMS * sizeof *results, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    BENCH_CHECK(results != MAP_FAILED, "mmap: %s", strerror(errno));
    return body();
}

void runtime_map(const work *job)
{
    BENCH_CHECK(job->count <= MOST_ITEMS, "bare forks take at most %d items", MOST_ITEMS);
    const work shared = {job->steps, results, job->count, job->salt};
    for (unsigned i = 0; i < children; i++) {
        const pid_t child = fork();
        BENCH_CHECK(child >= 0, "fork: %s", strerror(errno));
        if (child == 0) {
            work_range(&shared, job->count * i / children, job->count * (i + 1) / children);
            _exit(0);
        }
    }
    for (unsigned i = 0; i < children; i++)
        BENCH_CHECK(wait(NULL) > 0, "wait: %s", strerror(errno));
    memcpy(job->out, results, job->count * sizeof *results);
}

void runtime_nested(const work *job, size_t parts)
{
    (void)job, (void)parts;
    bench_skip("bare forks do not nest");
}
