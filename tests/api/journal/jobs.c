#include "jobs.h"

#include <glob.h>

#define LONGEST_RESULT 700U

size_t failing_item, cancelling_item;
double item_seconds;
bool with_progress;

static trial current;

static uint64_t value_of(const plait_call *call, size_t i)
{
    uint64_t in = 0;
    memcpy(&in, (const char *)call->in + i * call->in_size, sizeof in);
    return plait_seed(call, i) ^ (in * 3 + *(const uint64_t *)call->arg);
}

static int work(const plait_call *call)
{
    double sum = 0;
    for (size_t i = 0; i < call->count; i++) {
        const size_t place = call->index + i - current.first_index;
        board->runs[place]++;
        if (item_seconds > 0)
            test_pause(item_seconds);
        if (place + 1 == failing_item)
            return plait_fail(call, "as told");
        if (place + 1 == cancelling_item)
            plait_cancel_trigger(current.cancel);
        /* As an item that polls the token would, it passes with its work cut short. */
        const uint64_t value = plait_cancelled(call) ? 0 : value_of(call, i);
        sum += 1 / (double)(value % 1000 + 1);
        if (call->out == NULL) {
            char text[LONGEST_RESULT];
            for (size_t at = 0; at < sizeof text; at++)
                text[at] = (char)(value >> at % 57);
            plait_emit(call, text, value % 5 == 0 ? 0 : value % sizeof text);
        } else if (current.shape != REDUCTION) {
            ((uint64_t *)call->out)[i] = value;
        }
    }
    if (call->out != NULL && current.shape == REDUCTION)
        *(double *)call->out = sum;
    return 0;
}
PLAIT_TASK(work);

/* Neither associative nor commutative, so only the right tree gives the right bits. */
static int combine(const plait_call *call)
{
    const double *pair = call->in;
    *(double *)call->out = pair[0] * 1.001 + pair[1];
    return 0;
}

static uint64_t hash_of(plait_bytes bytes)
{
    uint64_t hash = bytes.size;
    CHECK((bytes.data == NULL) == (bytes.size == 0));
    for (size_t i = 0; i < bytes.size; i++)
        hash = hash * 31 + ((const unsigned char *)bytes.data)[i];
    return hash;
}

static int source(plait_feed *feed, void *context)
{
    static bool paused;
    const trial *job = context;
    const size_t place = feed->index - job->first_index;
    if (place == job->count)
        return PLAIT_END;
    paused = !paused && job->pause_every > 0 && place % job->pause_every == 0;
    feed->data = &job->in[place];
    feed->size = sizeof *job->in;
    return paused ? PLAIT_AGAIN : PLAIT_OK;
}

static int sink(const plait_result *result, void *context)
{
    trial *job = context;
    const size_t place = result->index - job->first_index;
    if (place + 1 == job->sink_stops)
        return 1;
    job->out[place] = hash_of(result->out);
    job->status[place] = result->error != NULL ? result->error->code : PLAIT_OK;
    job->recalled += (size_t)result->recalled;
    job->delivered += (size_t)result->delivered;
    return 0;
}

static void note_progress(const plait_progress *progress, void *context)
{
    ((trial *)context)->progress = *progress;
}

trial *trial_new(shape kind, size_t count)
{
    if (board == NULL)
        board_open(NULL);
    current = (trial){.shape = kind, .count = count, .seed = 7U + kind, .arg = 11};
    for (size_t i = 0; i < MOST_ITEMS; i++)
        current.in[i] = i * i;
    items_run();
    return &current;
}

static int run_varying(trial *job, plait_job *spec)
{
    static plait_bytes in[MOST_ITEMS];
    static plait_bytes out[MOST_ITEMS];
    for (size_t i = 0; i < job->count; i++)
        in[i] = (plait_bytes){&job->in[i], sizeof *job->in};
    spec->in = spec->out = NULL;
    spec->in_size = spec->out_size = 0;
    spec->in_bytes = in;
    spec->out_bytes = out;
    const int code = plait_map(spec);
    for (size_t i = 0; i < job->count; i++)
        job->out[i] = hash_of(out[i]);
    plait_bytes_free(out, job->count);
    return code;
}

int trial_run(trial *job)
{
    memset(job->out, 0, sizeof job->out);
    memset(job->status, 0xff, sizeof job->status);
    job->recalled = job->delivered = 0;
    plait_job spec = {.fn = work,
                      .arg = &job->arg,
                      .arg_size = sizeof job->arg,
                      .first_index = job->first_index,
                      .seed = job->seed,
                      .in_size = job->shape == STREAM ? 0 : sizeof *job->in,
                      .out_size = job->shape == STREAM ? 0 : sizeof *job->out,
                      .keep_going = 1,
                      .cancel = job->cancel,
                      .on_progress = with_progress ? note_progress : NULL,
                      .context = job};
    if (job->shape == BATCHED || job->shape == BATCHED_STREAM)
        spec.batch = 7;
    if (job->shape >= STREAM) {
        spec.batch = job->shape == AUTO_STREAM ? PLAIT_BATCH_AUTO : spec.batch;
        spec.source = source;
        spec.sink = sink;
        return plait_stream(&spec);
    }
    spec.count = job->count;
    spec.in = job->shape == IN_PLACE ? memcpy(job->out, job->in, sizeof job->in) : job->in;
    spec.out = job->out;
    spec.status = job->status;
    spec.combine = job->shape == REDUCTION ? combine : NULL;
    return job->shape == VARYING     ? run_varying(job, &spec)
           : job->shape == REDUCTION ? plait_reduce(&spec)
                                     : plait_map(&spec);
}

size_t items_run(void)
{
    size_t total = 0;
    for (size_t i = 0; i < MOST_ITEMS; i++)
        total += atomic_exchange(&board->runs[i], 0);
    return total;
}

size_t trial_check(trial *job)
{
    static uint64_t expected[MOST_ITEMS];
    OK(plait_push("journal= backend=serial"));
    OK(trial_run(job));
    plait_pop();
    memcpy(expected, job->out, sizeof expected);
    items_run();
    OK(trial_run(job));
    CHECK(memcmp(expected, job->out, job->count * sizeof *expected) == 0);
    for (size_t i = 0; i < job->count; i++)
        CHECK(job->status[i] == PLAIT_OK);
    return items_run();
}

void use_journal(const char *name)
{
    CHECK(test_push("journal=%s", scratch_path(name)));
}

const char *journal_file(const char *name)
{
    glob_t found;
    CHECK(glob(format("%s/*.journal", scratch_path(name)), 0, NULL, &found) == 0);
    const char *path = format("%s", found.gl_pathv[found.gl_pathc - 1]);
    globfree(&found);
    return path;
}
