/* Nothing piles up, however many jobs run and locks are taken. */
#include "check.h"

#include "common/libc.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 3, ROUNDS = 16, LEAST_ALLOCATION = 16 };

static void threads(void)
{
    check_push("workers=%d", WORKERS);
    check_stays_flat(check_exercise, "/proc/self/task", 2 * WORKERS);
    plait_pop();
}

static void descriptors(void)
{
    check_push("workers=%d", WORKERS);
    check_stays_flat(check_exercise, "/proc/self/fd", 2 * WORKERS);
    plait_pop();
}

static void zombies(void)
{
    check_push("workers=%d", WORKERS);
    for (int round = 0; round < ROUNDS; round++)
        check_exercise();
    int count = 0;
    while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
        count++;
    REQUIRE(count <= WORKERS, "%d dead workers were never reaped", count);
    plait_pop();
}

static void processes(void)
{
    check_stops_growing(check_exercise, check_children, 1, "its living children");
}

/* Not from statm, which under an emulator counts the emulator's own memory. */
static size_t mapped_pages(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (maps == NULL)
        check_skip("mappings cannot be measured without /proc");
    size_t bytes = 0;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, maps) > 0;) {
        char *dash = NULL;
        const size_t start = strtoul(line, &dash, 16);
        bytes += strtoul(dash + 1, NULL, 16) - start;
    }
    free(line);
    fclose(maps);
    return bytes / (size_t)getpagesize();
}

/* musl does not tell, and a sanitizer has a heap of its own. */
static void need_heap(void)
{
    if (pl_heap_bytes() == 0)
        check_skip("the heap cannot be measured with this C library");
}

static void memory(void)
{
    need_heap();
    /* An observer may keep a record. */
    PLAIT_SCOPE("observers=");
    check_stops_growing(check_exercise, pl_heap_bytes, LEAST_ALLOCATION, "the bytes of the heap");
    check_stops_growing(check_exercise, mapped_pages, 1, "the pages that are mapped");
}

static int tell_heap(const plait_call *call)
{
    *(size_t *)call->out = pl_heap_bytes();
    return 0;
}
CHECK_TASK(tell_heap);

static size_t heap_of_a_worker(void)
{
    size_t bytes = 0;
    const plait_job job = {.fn = tell_heap, .count = 1, .out = &bytes, .out_size = sizeof bytes};
    REQUIRE_OK(plait_map(&job));
    return bytes;
}

static void in_workers(void)
{
    need_heap();
    PLAIT_SCOPE("workers=1");
    check_stops_growing(check_exercise, heap_of_a_worker, LEAST_ALLOCATION, "a worker's heap");
}

const check check_leaks[] = {
    {"leaks/threads", CHECK_ANY, threads, "threads do not pile up"},
    {"leaks/descriptors", CHECK_ANY, descriptors, "nor do descriptors"},
    {"leaks/zombies", CHECK_MAPS, zombies, "nor dead workers"},
    {"leaks/processes", CHECK_ANY, processes, "nor living ones"},
    {"leaks/memory", CHECK_ANY, memory, "nor memory"},
    {"leaks/workers", CHECK_PROCESSES, in_workers, "nor a worker's memory"},
    {0}};
