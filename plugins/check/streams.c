/* Streams. */
#include "check.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WINDOW = 64, LONGEST = 3000 };

typedef struct flow {
    check_plan plan;
    check_board *board;
    pthread_t caller;
    size_t count;
    size_t fed;
    size_t sunk;
    size_t stop_at; /* the sink refuses this many items in; 0 for never */
    size_t open_at; /* the sink opens the gate after this many */
    bool unordered;
    bool lockstep; /* the source has no item until the sink has had the last */
    int pipe[2];
    uint64_t item;
    bool seen[LONGEST];
} flow;

static int source(plait_feed *feed, void *context)
{
    flow *f = context;
    REQUIRE(pthread_equal(pthread_self(), f->caller), "the source ran on another thread");
    REQUIRE(feed->index == f->fed, "the source was asked for item %zu, not %zu", feed->index,
            f->fed);
    char byte;
    if (f->lockstep && f->fed > 0 && read(f->pipe[0], &byte, 1) != 1) {
        feed->fd = f->pipe[0];
        return PLAIT_AGAIN;
    }
    if (f->fed == f->count)
        return PLAIT_END;
    REQUIRE(f->fed - f->sunk < WINDOW, "more than a window of items is under way");
    f->item = check_input(f->fed++);
    feed->data = &f->item;
    feed->size = sizeof f->item;
    return PLAIT_OK;
}

static bool holds(plait_bytes bytes, uint64_t value)
{
    return bytes.size == sizeof value && memcmp(bytes.data, &value, sizeof value) == 0;
}

static int sink(const plait_result *result, void *context)
{
    flow *f = context;
    const size_t index = result->index;
    REQUIRE(pthread_equal(pthread_self(), f->caller), "the sink ran on another thread");
    REQUIRE(index < f->fed && !f->seen[index], "the sink got item %zu twice, or unasked", index);
    REQUIRE(f->unordered || index == f->sunk, "the sink got item %zu before %zu", index, f->sunk);
    REQUIRE(holds(result->in, check_input(index)), "the sink got a wrong input for %zu", index);
    if (f->plan.fault != CHECK_GATE && check_is_bad(&f->plan, index))
        REQUIRE(result->error != NULL && result->error->index == index && result->out.size == 0,
                "the sink was not told that item %zu failed", index);
    else
        REQUIRE(result->error == NULL && holds(result->out, check_answer(index)),
                "the sink got a wrong result for item %zu: %s", index,
                result->error != NULL ? result->error->message : "other bytes");
    f->seen[index] = true;
    f->sunk++;
    if (f->sunk == f->open_at)
        atomic_store(&f->board->steps[0], 1);
    if (f->lockstep)
        REQUIRE(write(f->pipe[1], "", 1) == 1, "cannot write to a pipe");
    return f->sunk == f->stop_at;
}

static plait_job job_of(flow *f)
{
    f->caller = pthread_self();
    return (plait_job){.fn = check_item,
                       .in_size = sizeof(uint64_t),
                       .out_size = sizeof(uint64_t),
                       .arg = &f->plan,
                       .arg_size = sizeof f->plan,
                       .unordered = f->unordered,
                       .context = f,
                       .source = source,
                       .sink = sink,
                       .window = WINDOW};
}

static void expect(const plait_job *job, int code, size_t sunk)
{
    const flow *f = job->context;
    REQUIRE_CODE(plait_stream(job), code);
    REQUIRE(f->sunk == sunk, "the sink got %zu items, not %zu", f->sunk, sunk);
}

static void ordered(void)
{
    static const size_t counts[] = {0, 1, WINDOW, LONGEST};
    for (size_t c = 0; c < CHECK_COUNT(counts); c++) {
        for (size_t batch = 0; batch <= 7; batch += 7) {
            check_case("%zu items, batch %zu", counts[c], batch);
            flow f = {.count = counts[c]};
            plait_job job = job_of(&f);
            job.batch = batch;
            expect(&job, PLAIT_OK, f.count);
        }
    }
}

static void unordered(void)
{
    flow f = {.count = LONGEST, .unordered = true};
    const plait_job job = job_of(&f);
    expect(&job, PLAIT_OK, f.count);
}

static void slow_item(void)
{
    /* Item 0 ends only when others have reached the sink. */
    flow f = {.plan = {.fault = CHECK_GATE, .bad_count = 1},
              .count = 200,
              .open_at = 8,
              .unordered = true};
    f.board = check_board_new(&f.plan.board);
    const plait_job job = job_of(&f);
    expect(&job, PLAIT_OK, f.count);
}

static void slow_source(void)
{
    flow f = {.count = 20, .lockstep = true};
    REQUIRE(pipe2(f.pipe, O_NONBLOCK | O_CLOEXEC) == 0, "cannot make a pipe");
    const plait_job job = job_of(&f);
    expect(&job, PLAIT_OK, f.count);
    close(f.pipe[0]);
    close(f.pipe[1]);
}

static void failures(void)
{
    for (int keep_going = 0; keep_going <= 1; keep_going++) {
        check_case("keep_going=%d", keep_going);
        flow f = {.plan = {.fault = CHECK_FAIL, .bad = {100, 101, 400}, .bad_count = 3},
                  .count = 500};
        plait_job job = job_of(&f);
        job.keep_going = keep_going;
        expect(&job, PLAIT_EFAILED, keep_going ? f.count : 101);
        check_blames(100);
    }
}

static void sink_stops(void)
{
    flow f = {.count = LONGEST, .stop_at = 100};
    const plait_job job = job_of(&f);
    expect(&job, PLAIT_EFAILED, f.stop_at);
    check_plain_map(100);
}

static void crash(void)
{
    flow f = {.plan = {.fault = CHECK_SEGV, .bad = {150}, .bad_count = 1}, .count = 300};
    plait_job job = job_of(&f);
    job.keep_going = 1;
    job.needs = PLAIT_NEED_ISOLATION;
    expect(&job, PLAIT_ECRASHED, f.count);
    check_blames(150);
}

static const char alphabet[] = "abcdefghijklmnopqrstuvwxyz";

static plait_bytes word(size_t index)
{
    return (plait_bytes){alphabet + index % 7, index % 19};
}

static int word_source(plait_feed *feed, void *context)
{
    (void)context;
    feed->data = word(feed->index).data;
    feed->size = word(feed->index).size;
    return feed->index < LONGEST ? PLAIT_OK : PLAIT_END;
}

static int repeat_word(const plait_call *call)
{
    for (size_t i = 0; i < call->index % 3; i++)
        if (plait_emit(call, call->in, call->in_size) != PLAIT_OK)
            return 1;
    return 0;
}
CHECK_TASK(repeat_word);

static int word_sink(const plait_result *result, void *context)
{
    size_t *sunk = context;
    const plait_bytes in = word(*sunk);
    REQUIRE(result->index == *sunk && result->out.size == in.size * (*sunk % 3),
            "result %zu is out of order, or has a wrong size", *sunk);
    for (size_t at = 0; at < result->out.size; at += in.size)
        REQUIRE(memcmp((const char *)result->out.data + at, in.data, in.size) == 0,
                "result %zu differs from what its item emitted", *sunk);
    ++*sunk;
    return 0;
}

static void bytes(void)
{
    size_t sunk = 0;
    const plait_job job = {
        .fn = repeat_word, .context = &sunk, .source = word_source, .sink = word_sink};
    REQUIRE_OK(plait_stream(&job));
    REQUIRE(sunk == LONGEST, "the sink got %zu items, not %d", sunk, LONGEST);
}

const check check_streams[] = {
    {"stream/ordered", CHECK_MAPS, ordered, "the sink gets each result in order, within a window"},
    {"stream/unordered", CHECK_MAPS, unordered, "or each once, as they finish"},
    {"stream/bytes", CHECK_MAPS, bytes, "items and results may have any size"},
    {"stream/slow-item", CHECK_PARALLEL, slow_item, "a slow item does not hold up the others"},
    {"stream/slow-source", CHECK_MAPS, slow_source, "nor does a source with nothing yet"},
    {"stream/errors", CHECK_MAPS, failures, "the sink sees failed items"},
    {"stream/stop", CHECK_MAPS, sink_stops, "the sink can stop the stream"},
    {"stream/crash", CHECK_ISOLATION, crash, "a crash costs a stream one item"},
    {0}};
