/* Random nestings of maps, reductions, streams, plait_both, futures, locks, scopes, cancels and
 * forks, from two threads at once. Each must come to the value that it has on `serial`.
 * Usage: nestings.test [FIRST [COUNT]] */
#include "support/children.h"
#include "support/support.h"

#include <inttypes.h>
#include <pthread.h>

enum { LOCKS = 3, MOST_ITEMS = 7, MANY_ITEMS = 300 };

typedef struct node {
    uint64_t seed;
    unsigned depth;
    unsigned locks; /* callers hold the lock below this number, and perhaps lower ones */
    bool forked;
    uint64_t value;
} node;

static plait_lock *locks[LOCKS];
static uint64_t guarded[LOCKS]; /* not atomic, for ThreadSanitizer to judge the locks by */

static uint64_t mix(uint64_t a, uint64_t b)
{
    const uint64_t bits =
        (a ^ (b + 0x9e3779b97f4a7c15U) * 0xbf58476d1ce4e5b9U) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

static unsigned pick(const node *at, uint64_t what, unsigned choices)
{
    return (unsigned)(mix(at->seed, what) % choices);
}

static node child(const node *parent, size_t index)
{
    return (node){mix(parent->seed, 100 + index), parent->depth - 1, parent->locks, parent->forked,
                  0};
}

static uint64_t evaluate(const node *at);

static uint64_t leaf(const node *at)
{
    static const unsigned lengths[] = {0, 0, 10, 100, 1000, 10000};
    uint64_t value = at->seed;
    for (unsigned i = lengths[pick(at, 1, 6)]; i > 0; i--)
        value = mix(value, i);
    if (pick(at, 2, 64) == 0)
        test_pause(400e-6);
    plait_value setting;
    OK(plait_setting_get("lock.retries", &setting));
    return mix(value, (uint64_t)setting.integer);
}

/* 0, or what it fails with. */
static int fault(const node *at)
{
    return pick(at, 3, 12) == 0 ? 1 + (int)pick(at, 4, 99) : 0;
}

static uint64_t outcome(int code)
{
    const plait_error *error = plait_last_error();
    return code == PLAIT_OK ? 0 : mix(mix((uint64_t)code, error->index), (uint64_t)error->value);
}

static int item(const plait_call *call)
{
    const node at = child(call->arg, call->index);
    *(uint64_t *)call->out = evaluate(&at);
    return fault(&at);
}

static int tiny_items(const plait_call *call)
{
    for (size_t i = 0; i < call->count; i++)
        ((uint64_t *)call->out)[i] = mix(call->index + i, call->count);
    return 0;
}

static int join(const plait_call *call)
{
    const uint64_t *pair = call->in;
    *(uint64_t *)call->out = mix(pair[0], pair[1]);
    return 0;
}

static plait_job job_of(const node *at, uint64_t *out)
{
    return (plait_job){.fn = item,
                       .count = 1 + pick(at, 5, MOST_ITEMS),
                       .out = out,
                       .out_size = sizeof *out,
                       .arg = at,
                       .arg_size = sizeof *at};
}

static uint64_t run_map(const plait_job *job)
{
    const int code = plait_map(job);
    uint64_t value = outcome(code);
    const size_t good = code == PLAIT_OK ? job->count : plait_last_error()->index;
    CHECK(code == PLAIT_OK || code == PLAIT_EFAILED);
    for (size_t i = 0; i < good; i++)
        value = mix(value, ((const uint64_t *)job->out)[i]);
    return value;
}

static void ignore(const plait_progress *progress, void *context)
{
    (void)progress, (void)context;
}

static uint64_t map(const node *at)
{
    uint64_t out[MOST_ITEMS];
    plait_job job = job_of(at, out);
    job.keep_going = pick(at, 6, 4) == 0;
    job.on_progress = pick(at, 7, 16) == 0 ? ignore : NULL;
    return run_map(&job);
}

/* Often enough for the short path, and for a steady run of split jobs. */
static uint64_t repeated_map(const node *at)
{
    uint64_t out[MANY_ITEMS];
    const plait_job job = {.fn = tiny_items,
                           .count = 2 + pick(at, 8, MANY_ITEMS - 1),
                           .out = out,
                           .out_size = sizeof *out,
                           .batch = pick(at, 9, 2) == 0 ? PLAIT_BATCH_AUTO : 0};
    uint64_t value = 0;
    for (unsigned round = pick(at, 10, 30); round > 0; round--) {
        memset(out, 0, sizeof out);
        value = mix(value, run_map(&job));
    }
    return value;
}

static uint64_t reduce(const node *at)
{
    uint64_t out = 0;
    plait_job job = job_of(at, &out);
    job.combine = join;
    const uint64_t value = outcome(plait_reduce(&job));
    return mix(value, out);
}

static int source(plait_feed *feed, void *context)
{
    feed->data = "x";
    feed->size = 1;
    return feed->index <= pick(context, 5, MOST_ITEMS) ? PLAIT_OK : PLAIT_END;
}

static int sink(const plait_result *result, void *context)
{
    node *at = context;
    at->value = mix(at->value, result->error == NULL ? *(const uint64_t *)result->out.data : 1);
    return 0;
}

static uint64_t stream(const node *at)
{
    node sum = *at;
    const uint64_t value = outcome(plait_stream(&(plait_job){.fn = item,
                                                             .out_size = sizeof(uint64_t),
                                                             .arg = at,
                                                             .source = source,
                                                             .sink = sink,
                                                             .context = &sum}));
    return mix(value, sum.value);
}

static int half(void *context)
{
    node *at = context;
    at->value = evaluate(at);
    return fault(at);
}

static uint64_t both(const node *at)
{
    node left = child(at, 0);
    node right = child(at, 1);
    const uint64_t value = outcome(plait_both(half, &left, &right));
    return mix(value, mix(left.value, right.value));
}

static uint64_t future(const node *at)
{
    plait_future *submitted = NULL;
    OK(plait_submit(
        &submitted,
        &(plait_job){.fn = item, .out_size = sizeof(uint64_t), .arg = at, .arg_size = sizeof *at}));
    const node beside = child(at, 1);
    const uint64_t value = evaluate(&beside);
    plait_bytes result;
    const int code = plait_future_get(submitted, &result);
    const uint64_t got = code == PLAIT_OK ? *(const uint64_t *)result.data : outcome(code);
    plait_future_free(submitted);
    return mix(value, got);
}

/* Locks are taken in rising order, so the only circle is to ask for a caller's. */
static uint64_t lock(const node *at)
{
    if (at->locks > 0)
        CHECK(plait_lock_acquire(locks[at->locks - 1], PLAIT_FOREVER) == PLAIT_EDEADLOCK);
    if (at->locks == LOCKS)
        return leaf(at);
    node inside = child(at, 0);
    const unsigned which = at->locks + pick(at, 11, LOCKS - at->locks);
    inside.locks = which + 1;
    OK(plait_lock_acquire(locks[which], PLAIT_FOREVER));
    const uint64_t visit = ++guarded[which];
    /* In a job, since a lock's own holder may take it again. */
    const uint64_t value = inside.depth == 0      ? 0
                           : pick(at, 12, 2) == 0 ? map(&inside)
                                                  : both(&inside);
    CHECK(guarded[which] == visit);
    OK(plait_lock_release(locks[which]));
    return value;
}

static uint64_t scope(const node *at)
{
    static const char *const extras[] = {"", "", "nested=inline", "schedule=static", "workers=3"};
    test_push("lock.retries=%u %s", pick(at, 13, 100), extras[pick(at, 14, 5)]);
    const node inside = child(at, 0);
    const uint64_t value = evaluate(&inside);
    plait_pop();
    return value;
}

typedef struct cancelling {
    node at;
    plait_cancel *token;
} cancelling;

static int cancel_first(const plait_call *call)
{
    const cancelling *state = call->arg;
    const node at = child(&state->at, call->index);
    evaluate(&at);
    if (call->index == 0)
        plait_cancel_trigger(state->token);
    return 0;
}

static uint64_t cancel(const node *at)
{
    cancelling state = {.at = *at};
    OK(plait_cancel_new(&state.token));
    CHECK(plait_map(&(plait_job){
              .fn = cancel_first, .count = MOST_ITEMS, .arg = &state, .cancel = state.token}) ==
          PLAIT_ECANCELLED);
    plait_cancel_free(state.token);
    return at->seed;
}

static int evaluate_in_child(void *at)
{
    return (int)(evaluate(at) % 100);
}

static uint64_t fork_off(const node *at)
{
    node inside = child(at, 0);
    inside.depth = inside.depth < 2 ? inside.depth : 2;
    inside.forked = true;
    if (inside.depth > 0 && pick(at, 15, 2) == 0) {
        uint64_t out[MOST_ITEMS];
        plait_job job = job_of(&inside, out);
        job.needs = PLAIT_NEED_ISOLATION;
        return run_map(&job);
    }
    const int status = in_child(evaluate_in_child, &inside);
    CHECK(status < 100);
    return (uint64_t)status;
}

static uint64_t evaluate(const node *at)
{
    const unsigned kind = at->depth > 0 ? pick(at, 0, 64) : 64;
    if (kind < 14)
        return map(at);
    if (kind < 30)
        return both(at);
    if (kind < 35)
        return reduce(at);
    if (kind < 39)
        return repeated_map(at);
    if (kind < 45)
        return scope(at);
    if (kind < 48)
        return cancel(at);
    if (kind < 50)
        return stream(at);
    if (kind < 56 && !at->forked)
        return lock(at);
    /* Neither is blocked for its caller, and so neither inherits its locks. */
    if (kind < 60 && at->locks == 0)
        return future(at);
    if (kind == 60 && at->locks == 0 && !at->forked && pick(at, 16, 4) == 0)
        return fork_off(at);
    return leaf(at);
}

static uint64_t first = 1;
static uint64_t count = 240;

static void compare(uint64_t seed)
{
    const node root = {.seed = mix(seed, 0), .depth = 2 + seed % 4};
    size_t teams = 1; /* pthreads is always built */
    while (test_teams[teams] != NULL)
        teams++;
    const char *backend = pick(&root, 17, 2) == 0 ? "pthreads" : test_teams[seed / 2 % teams];
    const char *nested = pick(&root, 18, 4) == 0 ? "inline" : "shared";
    const unsigned workers = 2 + pick(&root, 19, 2) * pick(&root, 20, 8);
    uint64_t values[2];
    for (int i = 0; i < 2; i++) {
        test_push("backend=%s,fork nested=%s workers=%u", i == 0 ? "serial" : backend, nested,
                  workers);
        values[i] = evaluate(&root);
        plait_pop();
    }
    if (values[0] != values[1])
        fprintf(stderr, "seed %" PRIu64 " differs on %s, with nested=%s and %u workers\n", seed,
                backend, nested, workers);
    CHECK(values[0] == values[1]);
}

static void *compare_half(void *odd)
{
    for (uint64_t seed = first + (odd != NULL); seed < first + count; seed += 2)
        compare(seed);
    return NULL;
}

int main(int argc, char **argv)
{
    first = argc > 1 ? strtoull(argv[1], NULL, 10) : first;
    count = argc > 2 ? strtoull(argv[2], NULL, 10) : count;
    static const char *const names[LOCKS] = {"first", "second", "third"};
    for (size_t i = 0; i < LOCKS; i++)
        OK(plait_lock_open(&locks[i], names[i], PLAIT_REACH_WORKERS));
    pthread_t other;
    CHECK(pthread_create(&other, NULL, compare_half, &first) == 0);
    compare_half(NULL);
    CHECK(pthread_join(other, NULL) == 0);
    for (size_t i = 0; i < LOCKS; i++)
        plait_lock_close(locks[i]);
    return EXIT_SUCCESS;
}
