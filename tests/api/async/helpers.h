/* What the suites of background work share. */
#ifndef TESTS_ASYNC_HELPERS_H
#define TESTS_ASYNC_HELPERS_H

#include "support/support.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Keeps a function's frame in traces, whatever the optimiser does. */
#define OWN_FRAME __attribute__((noinline, disable_sibling_calls))
#ifdef __clang__
#define disable_sibling_calls disable_tail_calls
#else
#define disable_sibling_calls optimize("no-optimize-sibling-calls"), noclone
#endif

#define assert_contains(text, part)                                                                \
    cr_assert(strstr((text), (part)) != NULL, "no \"%s\" in: %s", (part), (text))

/* Holds up whoever passes until it is opened. */
typedef struct gate {
    atomic_uint arrived;
    atomic_uint open;
} gate;

static inline int gate_pass(gate *self)
{
    test_signal(&self->arrived);
    return test_await(&self->open, 1) ? 0 : plait_fail(NULL, "the gate stayed shut");
}

static inline void gate_await(gate *self, unsigned arrivals)
{
    cr_assert(test_await(&self->arrived, arrivals), "%u of %u arrived", self->arrived, arrivals);
}

static inline void gate_open(gate *self)
{
    test_signal(&self->open);
}

/* The most that were ever between `enter` and `leave` at once. */
typedef struct gauge {
    atomic_uint now;
    atomic_uint most;
} gauge;

static inline void gauge_note(gauge *self, unsigned level)
{
    unsigned most = self->most;
    while (level > most && !atomic_compare_exchange_weak(&self->most, &most, level))
        continue;
}

static inline void gauge_enter(gauge *self)
{
    gauge_note(self, ++self->now);
}

static inline void gauge_leave(gauge *self)
{
    self->now--;
}

/* A function on another thread, which gives a code. */
typedef struct side {
    pthread_t thread;
    int (*body)(void *);
    void *argument;
    int code;
    atomic_uint returned;
} side;

static inline void *side_main(void *argument)
{
    side *self = argument;
    self->code = self->body(self->argument);
    test_signal(&self->returned);
    return NULL;
}

static inline void side_start(side *self, int (*body)(void *), void *argument)
{
    *self = (side){.body = body, .argument = argument};
    cr_assert_eq(pthread_create(&self->thread, NULL, side_main, self), 0);
}

static inline int side_join(side *self)
{
    pthread_join(self->thread, NULL);
    return self->code;
}

/* Gives a call that should block the time to show that it does not. */
static inline void assert_blocked(const side *self)
{
    usleep(20000);
    cr_assert_eq(self->returned, 0, "it returned %s", plait_code_name(self->code));
}

/* What `body` returns in a forked child. */
static inline int in_child(int (*body)(void *), void *argument)
{
    const pid_t child = fork();
    if (child == 0)
        _exit(body(argument));
    int status = 0;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert(WIFEXITED(status), "the child's status is %#x", status);
    return WEXITSTATUS(status);
}

/* Collects the log's lines. */
typedef struct journal {
    char text[4096];
    atomic_uint lines;
} journal;

static inline void journal_add(plait_log_level level, const char *message, void *context)
{
    journal *self = context;
    const size_t used = strlen(self->text);
    snprintf(self->text + used, sizeof self->text - used, "%d %s\n", (int)level, message);
    test_signal(&self->lines);
}

/* The `workers` setting, as this thread sees it. */
static inline long workers_setting(void)
{
    plait_value value;
    return plait_setting_get("workers", &value) == PLAIT_OK ? strtol(value.text, NULL, 10) : -1;
}

#endif
