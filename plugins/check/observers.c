/* An observer is told of every kind of event, from anywhere, and must change nothing. */
#include "check.h"

#include <sys/mman.h>

static void *cause_events(void *label)
{
    const check_plan plan = {.fault = CHECK_FAIL, .bad = {7}, .bad_count = 1, .bad_attempts = 1};
    for (int round = 0; round < 10; round++) {
        plait_job job = check_job(1000, &plan);
        job.retries = 1;
        job.label = label;
        REQUIRE_OK(plait_map(&job));
        check_results(&job);
        check_job_free(&job);
        plait_lock *lock = check_lock_take();
        check_lock_elsewhere(lock, 1e-3);
        check_lock_drop(lock);
    }
    return NULL;
}

static void events(void)
{
    cause_events(NULL);
    cause_events("\"%s%n\\\n\x1b\xff");
}

static void threads(void)
{
    pthread_t others[3];
    for (size_t i = 0; i < CHECK_COUNT(others); i++)
        others[i] = check_thread(cause_events, NULL);
    for (size_t i = 0; i < CHECK_COUNT(others); i++)
        check_join(others[i]);
}

static void map_and_exit(void *unused)
{
    check_plain_map(1000);
    check_exit(unused);
}

static void forks(void)
{
    check_plain_map(1000);
    const pthread_t other = check_thread(cause_events, NULL);
    for (int round = 0; round < 10; round++)
        check_reap(check_fork(map_and_exit, NULL));
    check_join(other);
}

/* The event and its strings cannot be written to, and cannot be read once the call has returned. */
static void tell_once(plait_event_kind kind, uint64_t job)
{
    struct page {
        plait_event event;
        char backend[16];
        char label[16];
    } *page = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED, "out of memory");
    *page = (struct page){.event = {.kind = kind,
                                    .job = job,
                                    .start = pl_now(),
                                    .end = pl_now(),
                                    .backend = page->backend,
                                    .label = page->label,
                                    .count = 1,
                                    .worker = kind <= PLAIT_EVENT_JOB_END},
                          .backend = "serial",
                          .label = "fleeting"};
    mprotect(page, sizeof *page, PROT_READ);
    check_the.plugin->observe(&page->event);
    mprotect(page, sizeof *page, PROT_NONE);
}

static void fleeting(void)
{
    for (uint64_t job = UINT32_MAX; job < UINT32_MAX + UINT64_C(2); job++) {
        tell_once(PLAIT_EVENT_JOB_BEGIN, job);
        for (int kind = PLAIT_EVENT_CHUNK; kind <= PLAIT_EVENT_RETRY; kind++)
            tell_once((plait_event_kind)kind, job);
        tell_once(PLAIT_EVENT_LOCK_WAIT, 0);
        tell_once(PLAIT_EVENT_JOB_END, job);
    }
    check_exercise();
}

static void unknown(void)
{
    for (int kind = PLAIT_EVENT_LOCK_WAIT + 1; kind < 1 << 28; kind *= 2)
        tell_once((plait_event_kind)kind, 0);
    check_exercise();
}

const check check_observers[] = {
    {"observer/events", CHECK_OBSERVER, events, "it takes every event, with any label or none"},
    {"observer/threads", CHECK_OBSERVER, threads, "from several threads at once"},
    {"observer/fork", CHECK_OBSERVER, forks, "and in a child that was forked at any moment"},
    {"observer/strings", CHECK_OBSERVER, fleeting, "it keeps no pointer into an event"},
    {"observer/unknown", CHECK_OBSERVER, unknown, "it ignores kinds that it does not know"},
    {0}};
