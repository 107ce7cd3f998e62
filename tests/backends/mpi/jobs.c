/* Jobs that cross the parts of the transport that the conformance suite does not know of. */
#include "ranks.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { WORKERS = 3, CALLERS = 4 };

#define MIB ((size_t)1 << 20)

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    CHECK(memory != NULL);
    return memory;
}

static void create_file(const char *path)
{
    CHECK(close(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)) == 0);
}

void await_file(const char *path)
{
    while (access(path, F_OK) != 0)
        usleep(1000);
}

static int square(const plait_call *call)
{
    *(size_t *)call->out = call->index * call->index;
    return 0;
}
PLAIT_TASK(square);

int map_squares(size_t count)
{
    size_t *out = allocate(count, sizeof *out);
    const int code =
        plait_map(&(plait_job){.fn = square, .count = count, .out = out, .out_size = sizeof *out});
    for (size_t i = 0; code == PLAIT_OK && i < count; i++)
        CHECK(out[i] == i * i);
    free(out);
    return code;
}

typedef struct sighting {
    pid_t pid;
    unsigned worker;
    double wall;
    double cpu;
} sighting;

static int sight(const plait_call *call)
{
    *(sighting *)call->out = (sighting){getpid(), call->worker, test_clock(CLOCK_MONOTONIC),
                                        test_clock(CLOCK_PROCESS_CPUTIME_ID)};
    return 0;
}
PLAIT_TASK(sight);

static void sight_workers(sighting seen[WORKERS])
{
    PLAIT_SCOPE("schedule=static");
    CHECK(plait_map(&(plait_job){
              .fn = sight, .count = WORKERS, .out = seen, .out_size = sizeof *seen}) == PLAIT_OK);
}

static void check_placement(void)
{
    sighting seen[WORKERS];
    int shared = 0;
    sight_workers(seen);
    for (unsigned i = 0; i < WORKERS; i++)
        CHECK(seen[i].worker == i && seen[i].pid != getpid() &&
              seen[i].pid != seen[(i + 1) % WORKERS].pid);
    CHECK(plait_workers_share(".", &shared) == PLAIT_OK && shared);

    PLAIT_SCOPE("workers=64");
    CHECK(map_squares(1000) == PLAIT_OK);
    PLAIT_SCOPE("workers=-2");
    sight_workers(seen);
    CHECK(seen[WORKERS - 1].worker == WORKERS - 2);
}

/* Three ranks that spun would each get a large share of a core, and more load only lowers it. */
static void check_idleness(void)
{
    sighting before[WORKERS];
    sighting after[WORKERS];
    sight_workers(before);
    usleep(400 * 1000);
    sight_workers(after);
    for (unsigned i = 0; i < WORKERS; i++)
        CHECK(after[i].pid == before[i].pid &&
              after[i].cpu - before[i].cpu < 0.2 * (after[i].wall - before[i].wall));
}

static void *call_repeatedly(void *count)
{
    for (size_t i = 0; i < 20; i++)
        CHECK(map_squares((size_t)count + i) == PLAIT_OK);
    return NULL;
}

void check_callers(void)
{
    pthread_t threads[CALLERS];
    for (size_t i = 0; i < CALLERS; i++)
        CHECK(pthread_create(&threads[i], NULL, call_repeatedly, (void *)(i * 3000)) == 0);
    for (size_t i = 0; i < CALLERS; i++)
        pthread_join(threads[i], NULL);
}

static int echo(const plait_call *call)
{
    return plait_emit(call, call->in, call->in_size);
}
PLAIT_TASK(echo);

static void check_echo(const unsigned char *bytes, size_t size)
{
    plait_bytes out = {0};
    CHECK(
        plait_map(&(plait_job){
            .fn = echo, .count = 1, .in_bytes = &(plait_bytes){bytes, size}, .out_bytes = &out}) ==
        PLAIT_OK);
    CHECK(out.size == size && (size == 0 || memcmp(out.data, bytes, size) == 0));
    plait_bytes_free(&out, 1);
}

static unsigned char *patterned(size_t size, size_t stride)
{
    unsigned char *bytes = allocate(size, 1);
    for (size_t i = 0; i < size; i += stride)
        bytes[i] = (unsigned char)(i % 251 + 1);
    return bytes;
}

/* Around the sizes where a message leaves its envelope, and where it takes another piece. */
static void check_sizes(void)
{
    unsigned char *bytes = patterned(9 * MIB, 1);
    check_echo(bytes, 0);
    for (size_t size = 3800; size < 4000; size += 4)
        check_echo(bytes, size);
    for (size_t size = 4 * MIB - 1; size <= 4 * MIB + 1; size++)
        check_echo(bytes, size);
    check_echo(bytes, 9 * MIB);
    free(bytes);
}

#define HUGE_SIZE (2052 * MIB + 4097)
#define HUGE_STRIDE (MIB + 1)

static int inspect_huge(const plait_call *call)
{
    const unsigned char *bytes = call->in;
    for (size_t i = 0; i < call->in_size; i += HUGE_STRIDE)
        if (bytes[i] != i % 251 + 1)
            return plait_fail(call, "byte %zu is wrong", i);
    return call->in_size != HUGE_SIZE;
}
PLAIT_TASK(inspect_huge);

int run_huge(void)
{
    unsigned char *bytes = patterned(HUGE_SIZE, HUGE_STRIDE);
    const plait_bytes item = {bytes, HUGE_SIZE};
    CHECK(plait_map(&(plait_job){.fn = inspect_huge, .count = 1, .in_bytes = &item}) == PLAIT_OK);
    if (getenv("HUGE_REPLY") != NULL)
        check_echo(bytes, HUGE_SIZE);
    free(bytes);
    return 0;
}

static int look_up(const plait_call *call)
{
    *(unsigned char *)call->out = ((const unsigned char *)call->arg)[*(const size_t *)call->in];
    return (uintptr_t)call->arg % 64 != 0;
}
PLAIT_TASK(look_up);

/* Args that are cached, changed in place, pushed out of the cache, and too large for it. */
static void check_args(void)
{
    PLAIT_SCOPE("mpi.arg_cache=6MiB schedule=static");
    const size_t sizes[] = {100, 5 * MIB, 5 * MIB, MIB, 2 * MIB, 5 * MIB, 9 * MIB, MIB};
    unsigned char *table = patterned(9 * MIB, 1);
    for (size_t i = 0; i < 2 * sizeof sizes / sizeof *sizes; i++) {
        const size_t size = sizes[i / 2];
        const size_t in[WORKERS] = {0, size / 2, size - 1};
        unsigned char out[WORKERS];
        table[size - 1] += i % 2 == 0;
        CHECK(plait_map(&(plait_job){look_up, WORKERS, in, sizeof *in, out, 1, .arg = table,
                                     .arg_size = size}) == PLAIT_OK);
        for (size_t item = 0; item < WORKERS; item++)
            CHECK(out[item] == table[in[item]]);
    }
    free(table);
}

static int fail_some(const plait_call *call)
{
    return call->index % 100 == 37 ? plait_fail(call, "bad row %zu", call->index) : 0;
}
PLAIT_TASK(fail_some);

int await_cancel(const plait_call *call)
{
    create_file("started");
    while (!plait_cancelled(call))
        usleep(1000);
    return 0;
}
PLAIT_TASK(await_cancel);

static void check_failures(void)
{
    CHECK(plait_map(&(plait_job){.fn = fail_some, .count = 10000}) == PLAIT_EFAILED);
    CHECK(plait_last_error()->index == 37 && SAID("bad row 37"));

    plait_future *future = NULL;
    CHECK(plait_map_start(&future, &(plait_job){.fn = await_cancel, .count = 50}) == PLAIT_OK);
    await_file("started");
    plait_future_cancel(future);
    CHECK(plait_future_get(future, NULL) == PLAIT_ECANCELLED);
    plait_future_free(future);
    CHECK(unlink("started") == 0);
}

static int not_a_task(const plait_call *call)
{
    return call->index != 0;
}

static int map_within(const plait_call *call)
{
    (void)call;
    if (map_squares(10) != PLAIT_OK)
        return 1;
    PLAIT_SCOPE("backend=mpi");
    return map_squares(10) != PLAIT_EUNSUPPORTED || !SAID("its own workers");
}
PLAIT_TASK(map_within);

static void check_refusals(void)
{
    plait_job job = {.fn = fail_some, .count = 1, .needs = PLAIT_NEED_ISOLATION};
    CHECK(plait_map(&job) == PLAIT_EUNSUPPORTED);
    job = (plait_job){.fn = fail_some, .count = 1, .timeout = 1};
    CHECK(plait_map(&job) == PLAIT_EUNSUPPORTED);
    job = (plait_job){.fn = not_a_task, .count = 1};
    CHECK(plait_map(&job) == PLAIT_EUNSUPPORTED && SAID("PLAIT_TASK"));
    CHECK(plait_map(&(plait_job){.fn = map_within, .count = 2}) == PLAIT_OK);

    int status = 1;
    const pid_t child = fork();
    if (child == 0)
        _exit(map_squares(10) != PLAIT_EUNSUPPORTED || !SAID("forked child"));
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

int run_jobs(void)
{
    check_placement();
    for (size_t count = 0; count <= WORKERS + 1; count++)
        CHECK(map_squares(count) == PLAIT_OK);
    check_failures();
    check_refusals();
    check_callers();
    check_sizes();
    check_args();
    check_idleness();
    return 0;
}
