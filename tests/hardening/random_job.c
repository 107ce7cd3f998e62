#include "hardening/random_job.h"

#include "support/support.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum shape { MAP, IN_PLACE, BYTES, REDUCE, STREAM, BYTE_STREAM, SHAPES } shape;

/* The job's `arg`. */
typedef struct recipe {
    uint64_t salt;
    uint32_t fail_one_in; /* or 0 */
    uint32_t kill_one_in;
    uint32_t heals_at; /* the attempt from which a failing item passes */
    uint32_t shape;
} recipe;

typedef struct outcome {
    int code;
    size_t index;
    char message[128];
    uint64_t total;
    uint64_t *values;
    int *status;
    size_t heard;    /* by on_error */
    size_t progress; /* the latest count */
    size_t sunk;
    bool disorder;
    const plait_job *job;
    size_t count;
    const recipe *recipe;
    uint64_t item;
} outcome;

static uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ bits >> 33) * 0xff51afd7ed558ccdU;
    bits = (bits ^ bits >> 33) * 0xc4ceb9fe1a85ec53U;
    return bits ^ bits >> 33;
}

uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return scramble(++*state) % bound;
}

static uint64_t input_of(const recipe *plan, size_t index)
{
    return scramble(plan->salt + index);
}

static bool one_in(uint64_t input, uint32_t odds)
{
    return odds != 0 && input % odds == 0;
}

static int work(const plait_call *call)
{
    const recipe *plan = call->arg;
    uint64_t sum = 0;
    for (size_t i = 0; i < call->count; i++) {
        const uint64_t input = ((const uint64_t *)call->in)[i];
        const uint64_t value = input * 3 + 1;
        sum += value ^ plait_seed(call, i);
        if (plan->shape == BYTES || plan->shape == BYTE_STREAM) {
            for (uint64_t copies = 1 + input % 3; copies > 0; copies--)
                plait_emit(call, &value, sizeof value);
        } else if (plan->shape != REDUCE) {
            ((uint64_t *)call->out)[i] = value;
        }
        if (one_in(input >> 20, plan->kill_one_in) && call->attempt == 0)
            raise(SIGKILL);
        if (one_in(input, plan->fail_one_in) && call->attempt < plan->heals_at)
            return plait_fail(call, "bad %zu", call->index + i);
    }
    if (plan->shape == REDUCE)
        *(uint64_t *)call->out = sum;
    return 0;
}
PLAIT_TASK(work);

/* Neither commutative nor associative, so any other tree shows. */
static int join(const plait_call *call)
{
    const uint64_t *pair = call->in;
    *(uint64_t *)call->out = scramble(pair[0]) + pair[1] * 3;
    return 0;
}

static uint64_t value_of(plait_bytes result)
{
    uint64_t value = 0;
    if (result.size >= sizeof value)
        memcpy(&value, (const char *)result.data + result.size - sizeof value, sizeof value);
    return value;
}

static int source(plait_feed *feed, void *context)
{
    outcome *out = context;
    if (feed->index - out->job->first_index == out->count)
        return PLAIT_END;
    out->item = input_of(out->recipe, feed->index);
    feed->data = &out->item;
    feed->size = sizeof out->item;
    out->disorder |= out->job->window != 0 &&
                     feed->index - out->job->first_index - out->sunk >= out->job->window;
    return PLAIT_OK;
}

static int sink(const plait_result *result, void *context)
{
    outcome *out = context;
    const size_t at = result->index - out->job->first_index;
    out->disorder |= out->status[at] != PLAIT_ESKIPPED ||
                     (!out->job->unordered && at != out->sunk) ||
                     value_of(result->in) != input_of(out->recipe, result->index);
    out->status[at] = result->error != NULL ? result->error->code : PLAIT_OK;
    out->values[at] = value_of(result->out);
    out->sunk++;
    return 0;
}

static void on_error(const plait_error *error, void *context)
{
    (void)error;
    ((outcome *)context)->heard++;
}

static void on_progress(const plait_progress *progress, void *context)
{
    outcome *out = context;
    out->disorder |= progress->done < out->progress || progress->done > out->count;
    out->progress = progress->done;
}

static int run_arrays(plait_job *job, const recipe *plan, outcome *out)
{
    const size_t count = out->count;
    uint64_t *in = plan->shape == IN_PLACE ? out->values : malloc((count + 1) * sizeof *in);
    plait_bytes *lists = calloc(2 * count + 1, sizeof *lists);
    for (size_t i = 0; i < count; i++) {
        in[i] = input_of(plan, job->first_index + i);
        lists[i] = (plait_bytes){&in[i], sizeof *in};
    }
    job->count = count;
    job->status = out->status;
    if (plan->shape == BYTES) {
        job->in_bytes = lists;
        job->out_bytes = lists + count;
    } else {
        job->in = in;
        job->out = plan->shape == REDUCE ? &out->total : out->values;
        job->combine = plan->shape == REDUCE ? join : NULL;
    }
    const int code = plan->shape == REDUCE ? plait_reduce(job) : plait_map(job);
    for (size_t i = 0; plan->shape == BYTES && i < count; i++)
        out->values[i] = value_of(job->out_bytes[i]);
    plait_bytes_free(job->out_bytes, count);
    free(lists);
    if (in != out->values)
        free(in);
    return code;
}

static outcome run(plait_job job, const recipe *plan, size_t count, const char *settings)
{
    outcome out = {.values = calloc(count + 1, sizeof(uint64_t)),
                   .status = calloc(count + 1, sizeof(int)),
                   .job = &job,
                   .count = count,
                   .recipe = plan};
    PLAIT_SCOPE(settings);
    job.arg = plan;
    job.context = &out;
    if (plan->shape == STREAM || plan->shape == BYTE_STREAM) {
        for (size_t i = 0; i < count; i++)
            out.status[i] = PLAIT_ESKIPPED;
        job.source = source;
        job.sink = sink;
        out.code = plait_stream(&job);
    } else {
        job.window = 0;
        job.unordered = 0;
        out.code = run_arrays(&job, plan, &out);
    }
    out.index = plait_last_error()->index;
    snprintf(out.message, sizeof out.message, "%s", plait_last_error()->message);
    out.job = NULL;
    return out;
}

static const char *difference(const plait_job *job, const recipe *plan, const outcome *got,
                              const outcome *serial)
{
    if (got->code != serial->code || got->index != serial->index ||
        strcmp(got->message, serial->message) != 0)
        return got->message;
    if (got->code != PLAIT_OK && (got->code != PLAIT_EFAILED || plan->fail_one_in == 0))
        return got->message;
    if (got->total != serial->total)
        return "the reduction";
    if (got->disorder || serial->disorder)
        return "the order of callbacks, or the window";
    const bool whole = job->keep_going || got->code == PLAIT_OK;
    size_t failed = 0;
    for (size_t i = 0; i < got->count; i++) {
        const uint64_t input = input_of(plan, job->first_index + i);
        if ((whole || serial->status[i] != PLAIT_ESKIPPED) &&
            (got->status[i] != serial->status[i] || got->status[i] == PLAIT_ESKIPPED))
            return "a status";
        if (got->status[i] == PLAIT_OK && one_in(input, plan->fail_one_in) &&
            plan->heals_at > job->retries)
            return "a failure went unnoticed";
        if (got->status[i] == PLAIT_OK && plan->shape != REDUCE && got->values[i] != input * 3 + 1)
            return "a result";
        failed += got->status[i] == PLAIT_EFAILED;
    }
    if (whole && job->on_error != NULL && got->heard != failed)
        return "the calls of on_error";
    return whole && job->on_progress != NULL && got->progress != got->count ? "the progress" : NULL;
}

static plait_job draw_job(uint64_t *state, const recipe *plan)
{
    const bool fixed = plan->shape != BYTES && plan->shape != BYTE_STREAM;
    plait_job job = {.fn = work, .arg_size = sizeof *plan, .seed = *state};
    job.in_size = job.out_size = fixed ? sizeof(uint64_t) : 0;
    job.first_index = random_below(state, 2) * random_below(state, 1000000);
    job.keep_going = (int)random_below(state, 2);
    job.unordered = (int)random_below(state, 2);
    job.retries = plan->kill_one_in != 0 ? 2 : random_below(state, 4) == 0 ? 1 : 0;
    job.batch = fixed ? random_below(state, 2) * random_below(state, 20) : 0;
    job.window = random_below(state, 2) * (job.batch + 1 + random_below(state, 100));
    if (fixed && job.retries == 0 && random_below(state, 4) == 0)
        job.batch = PLAIT_BATCH_AUTO;
    job.on_error = random_below(state, 4) == 0 ? on_error : NULL;
    job.on_progress = random_below(state, 4) == 0 ? on_progress : NULL;
    return job;
}

static const char *draw_backend(uint64_t *state)
{
    size_t backends = 1;
    while (test_backends[backends] != NULL)
        backends++;
    const char *drawn = test_backends[random_below(state, backends + 1)];
    const char *named = getenv("TEST_BACKEND");
    return named != NULL ? named : drawn != NULL ? drawn : "exec";
}

bool random_job_run(uint64_t seed, size_t most_items, bool kills)
{
    uint64_t state = scramble(seed);
    const char *backend = draw_backend(&state);
    const size_t count = random_below(&state, 1 + random_below(&state, 2) * most_items + 9);
    recipe plan = {.salt = state};
    plan.shape = (uint32_t)random_below(&state, SHAPES);
    plan.fail_one_in = (uint32_t)(random_below(&state, 2) * (1 + random_below(&state, count + 1)));
    plan.heals_at = 1 + 8 * (uint32_t)random_below(&state, 2);
    const bool isolates = strcmp(backend, "fork") == 0 || strcmp(backend, "exec") == 0;
    if (kills && isolates && random_below(&state, 4) == 0)
        plan.kill_one_in = (uint32_t)count + 1;
    const plait_job job = draw_job(&state, &plan);
    char settings[128];
    const uint64_t workers = 1 + random_below(&state, 5);
    const bool sliced = random_below(&state, 4) == 0;
    snprintf(settings, sizeof settings,
             "backend=%s workers=%" PRIu64 " schedule=%s fork.warm=%" PRIu64, backend, workers,
             sliced ? "static" : "auto", random_below(&state, 2));

    const outcome got = run(job, &plan, count, settings);
    recipe harmless = plan;
    harmless.kill_one_in = 0;
    const outcome serial = run(job, &harmless, count, "backend=serial");
    const char *fault = difference(&job, &plan, &got, &serial);
    if (fault != NULL)
        fprintf(stderr,
                "seed %" PRIu64 " (%s; shape %" PRIu32 ", %zu items) differs in: %s\nserial: %s\n",
                seed, settings, plan.shape, count, fault, serial.message);
    free(got.values);
    free(got.status);
    free(serial.values);
    free(serial.status);
    return fault == NULL;
}
