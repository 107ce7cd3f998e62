/* A stream holds what its window allows, and gives results while its source is slow. */
#include "support/support.h"

#include <criterion/criterion.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TestSuite(streams, .timeout = 120);

typedef struct trickle {
    size_t quick; /* so many items come at once, and then `slow` more with a pause before each */
    size_t slow;
    size_t asked;
    size_t lag; /* the most slow items that were asked for after one whose result was to come */
    size_t given;
} trickle;

static int give_slowly(plait_feed *feed, void *context)
{
    trickle *self = context;
    self->asked = feed->index;
    if (feed->index == self->quick + self->slow)
        return PLAIT_END;
    if (feed->index >= self->quick)
        usleep(15000);
    feed->data = &self->asked;
    feed->size = sizeof self->asked;
    return PLAIT_OK;
}

static int copy_items(const plait_call *call)
{
    memcpy(call->out, call->in, call->count * call->in_size);
    return 0;
}

static int note_lag(const plait_result *result, void *context)
{
    trickle *self = context;
    const size_t from = result->index > self->quick ? result->index : self->quick;
    if (self->asked > from + self->lag)
        self->lag = self->asked - from;
    return result->index != self->given++ || *(const size_t *)result->out.data != result->index;
}

/* A busy machine can hold up a worker for any time, so one prompt run in several will do. */
static void assert_prompt(const char *backend, size_t quick, size_t batch, size_t most_lag)
{
    trickle run = {.lag = SIZE_MAX};
    for (int tries = 0; tries < 20 && run.lag > most_lag; tries++) {
        run = (trickle){.quick = quick, .slow = most_lag + 5};
        assert_ok(plait_stream(&(plait_job){.fn = copy_items,
                                            .in_size = sizeof(size_t),
                                            .out_size = sizeof(size_t),
                                            .batch = batch,
                                            .source = give_slowly,
                                            .sink = note_lag,
                                            .context = &run}));
        cr_assert_eq(run.given, run.quick + run.slow);
    }
    cr_assert_leq(run.lag, most_lag, "%zu on %s, after %zu quick items", run.lag, backend, quick);
}

Test(streams, results_do_not_wait_for_the_later_items_of_a_slow_source)
{
    EACH_BACKEND(name, test_backends, "workers=3")
    {
        assert_prompt(name, 0, 0, 2);
        assert_prompt(name, 3000, 0, 2);
        assert_prompt(name, 30100, 0, 2);
    }
}

Test(streams, results_do_not_wait_while_a_slow_source_fills_a_batch)
{
    EACH_BACKEND(name, test_backends, "workers=3")
    {
        assert_prompt(name, 0, 3, 3);
        assert_prompt(name, 0, PLAIT_BATCH_AUTO, 2);
        assert_prompt(name, 30100, PLAIT_BATCH_AUTO, 2);
    }
}

/* Something happens at one item, far enough in for the source and the sink to run in tight loops.
 */
enum { INCIDENT = 20011, WIDEST = 24 };
typedef enum mishap {
    SOURCE_ENDS,
    SOURCE_FAILS,
    SOURCE_SETS_NO_SIZE,
    SOURCE_SETS_NO_DATA,
    SOURCE_CANCELS,
    SINK_FAILS,
    SINK_CANCELS,
    MISHAPS
} mishap;

typedef struct incident {
    mishap what;
    size_t size;
    plait_cancel *token;
    size_t asked;
    size_t given;
    unsigned char item[WIDEST];
} incident;

static void make_item(unsigned char *item, size_t size, size_t index)
{
    for (size_t i = 0; i < size; i++)
        item[i] = (unsigned char)((index + i) % 251);
}

static int give_until_incident(plait_feed *feed, void *context)
{
    incident *self = context;
    const mishap what = feed->index == INCIDENT ? self->what : MISHAPS;
    if (feed->index != self->asked++)
        return plait_fail(NULL, "asked out of turn");
    make_item(self->item, self->size, feed->index);
    if (what != SOURCE_SETS_NO_DATA)
        feed->data = self->item;
    if (what != SOURCE_SETS_NO_SIZE)
        feed->size = self->size;
    if (what == SOURCE_CANCELS)
        plait_cancel_trigger(self->token);
    return what == SOURCE_ENDS ? PLAIT_END : what == SOURCE_FAILS ? plait_fail(NULL, "dry") : 0;
}

static int take_until_incident(const plait_result *result, void *context)
{
    incident *self = context;
    const mishap what = result->index == INCIDENT ? self->what : MISHAPS;
    make_item(self->item, self->size, self->given++);
    if (result->in.size != self->size || memcmp(result->in.data, self->item, self->size) != 0 ||
        result->out.size != self->size || memcmp(result->out.data, self->item, self->size) != 0)
        return plait_fail(NULL, "wrong");
    if (what == SINK_CANCELS)
        plait_cancel_trigger(self->token);
    return what == SINK_FAILS ? plait_fail(NULL, "full") : 0;
}

static void assert_exact(mishap what, size_t size)
{
    static const int codes[MISHAPS] = {PLAIT_OK,        PLAIT_EFAILED,    PLAIT_EINVAL,
                                       PLAIT_EINVAL,    PLAIT_ECANCELLED, PLAIT_EFAILED,
                                       PLAIT_ECANCELLED};
    incident run = {.what = what, .size = size};
    if (codes[what] == PLAIT_ECANCELLED)
        assert_ok(plait_cancel_new(&run.token));
    const int code = plait_stream(&(plait_job){.fn = copy_items,
                                               .in_size = size,
                                               .out_size = size,
                                               .batch = PLAIT_BATCH_AUTO,
                                               .cancel = run.token,
                                               .source = give_until_incident,
                                               .sink = take_until_incident,
                                               .context = &run});
    cr_assert_eq(code, codes[what], "mishap %d with %zu bytes gave %d", what, size, code);
    if (code != PLAIT_OK && code != PLAIT_ECANCELLED)
        cr_assert_eq(plait_last_error()->index, INCIDENT);
    if (what < SINK_FAILS)
        cr_assert_eq(run.asked, INCIDENT + 1);
    if (what != SOURCE_CANCELS)
        cr_assert_eq(run.given, (size_t)INCIDENT + (what >= SINK_FAILS));
    plait_cancel_free(run.token);
}

Test(streams, a_quick_stream_ends_at_the_very_item)
{
    static const size_t sizes[] = {4, 8, 13, WIDEST};
    EACH_BACKEND(name, test_backends, "workers=2")
    {
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
            for (mishap what = 0; what < MISHAPS; what++)
                assert_exact(what, sizes[i]);
    }
}

/* After many empty results come large ones, of which the first takes until no more are made. */
enum { EMPTY = 100000, LARGE = 1500, LARGE_SIZE = 128 << 10 };

typedef struct ledger {
    atomic_size_t made;
    size_t given;
    size_t most_held;
} ledger;

static int give_quickly(plait_feed *feed, void *context)
{
    (void)context;
    feed->data = "x";
    feed->size = 1;
    return feed->index < EMPTY + LARGE ? PLAIT_OK : PLAIT_END;
}

static int swell(const plait_call *call)
{
    static const char bulk[LARGE_SIZE];
    ledger *shared = (ledger *)call->arg;
    if (call->index < EMPTY)
        return 0;
    for (size_t seen = SIZE_MAX; call->index == EMPTY && seen != shared->made; usleep(100000))
        seen = shared->made;
    shared->made++;
    return plait_emit(call, bulk, sizeof bulk);
}

static int count_held(const plait_result *result, void *context)
{
    ledger *shared = context;
    if (shared->made - shared->given > shared->most_held)
        shared->most_held = shared->made - shared->given;
    shared->given += result->out.size == LARGE_SIZE;
    return 0;
}

Test(streams, the_window_keeps_its_bytes_when_results_grow_behind_a_slow_item)
{
    EACH_BACKEND(name, test_backends, "workers=2")
    {
        ledger *shared = test_shared(sizeof *shared);
        assert_ok(plait_stream(&(plait_job){.fn = swell,
                                            .arg = shared,
                                            .source = give_quickly,
                                            .sink = count_held,
                                            .context = shared}));
        cr_assert_eq(shared->given, LARGE);
        cr_assert_leq(shared->most_held * LARGE_SIZE, 32 << 20, "%zu results on %s",
                      shared->most_held, name);
    }
}

/* So late that the team has learnt that items are too brief to wake a thread for. */
enum { MEETING = 20000 };

static int give_until_meeting(plait_feed *feed, void *context)
{
    feed->data = "x";
    feed->size = 1;
    /* The calling thread is no help meanwhile. */
    if (feed->index == MEETING + 2)
        AWAIT(*(atomic_int *)context == 2);
    return feed->index < MEETING + 2 ? PLAIT_OK : PLAIT_END;
}

static int meet(const plait_call *call)
{
    atomic_int *arrived = (atomic_int *)call->arg;
    if (call->index >= MEETING) {
        ++*arrived;
        AWAIT(*arrived == 2);
    }
    return 0;
}

static int ignore(const plait_result *result, void *context)
{
    (void)result, (void)context;
    return 0;
}

Test(streams, two_long_items_run_at_once_after_many_brief_ones)
{
    PLAIT_SCOPE("backend=pthreads workers=2");
    atomic_int arrived = 0;
    assert_ok(plait_stream(&(plait_job){.fn = meet,
                                        .arg = &arrived,
                                        .window = 4,
                                        .source = give_until_meeting,
                                        .sink = ignore,
                                        .context = &arrived}));
    cr_assert_eq(arrived, 2);
}
