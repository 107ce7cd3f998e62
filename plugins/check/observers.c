/* An observer is told of every kind of event, from anywhere, and must change nothing. */
#include "check.h"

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

const check check_observers[] = {
    {"observer/events", CHECK_OBSERVER, events, "it takes every event, with any label or none"},
    {"observer/threads", CHECK_OBSERVER, threads, "from several threads at once"},
    {"observer/fork", CHECK_OBSERVER, forks, "and in a child that was forked at any moment"},
    {0}};
