#include "deal/stream.h"

#include "base/cancel.h"
#include "base/error.h"
#include "common/clock.h"
#include "deal/resume.h"
#include "job/meter.h"

#include <stdlib.h>
#include <string.h>

/* The default window, for each worker: this many items, or fewer large ones. */
#define WINDOW_ITEMS ((size_t)32768)
#define WINDOW_BYTES ((size_t)8 << 20)
#define WINDOW_LEAST_CALLS 4U

#define BLOCK_BYTES ((size_t)256 << 10)
/* A source that takes this long has paused, and rests for a share of that time afterwards. */
#define PAUSE_SECONDS 6e-3
#define REST_SHARE 0.1
#define LONGEST_REST 0.1
#define ASK_AGAIN_SECONDS 1e-3

/* A block and all its arrays, in one allocation. */
typedef struct held_block {
    pl_block block;
    struct held_block *next;
    size_t bytes;
    size_t lowest; /* calls below this have been to the sink */
    size_t left;   /* how many have not */
    size_t ready;  /* how many of those are finished */
    bool *given;
} held_block;

struct pl_stream {
    pl_job *job;
    held_block *first;
    held_block **end;
    size_t index; /* of the next item of the source */
    size_t held;  /* items between source and sink */
    size_t block_bytes;
    size_t result_bytes; /* emitted results and errors */
    /* Items that are in no block yet. If sizes vary, each is padded, and has its size in `sizes`.
     */
    pl_buffer gathered;
    pl_buffer sizes;
    size_t gathered_count;
    bool ended;
    const plait_error *failure;
    bool asleep;
    int fd;
    double ask_at;
    bool resting;
    double rest_until;
    unsigned pauses; /* since it last filled a call */
};

pl_stream *pl_stream_new(pl_job *job)
{
    pl_stream *stream = malloc(sizeof *stream);
    if (stream != NULL)
        *stream = (pl_stream){.job = job, .end = &stream->first, .index = job->spec.first_index};
    return stream;
}

static void release_call(const pl_block *block, size_t call)
{
    if (block->errors[call] != NULL) {
        plait_error_free(block->errors[call]);
        block->errors[call] = NULL;
    }
    if (block->out_bytes != NULL)
        plait_bytes_free(&block->out_bytes[call], 1);
}

void pl_stream_free(pl_stream *stream)
{
    if (stream == NULL)
        return;
    for (held_block *next, *held = stream->first; held != NULL; held = next) {
        next = held->next;
        for (size_t call = held->lowest; call < held->block.calls; call++)
            release_call(&held->block, call);
        free(held);
    }
    /* After a failed item, whether the source was asked that far depends on the backend. */
    if (stream->failure != NULL && stream->job->stop_mark == 0)
        pl_job_break(stream->job, stream->failure);
    else
        plait_error_free(stream->failure);
    pl_buffer_free(&stream->gathered);
    pl_buffer_free(&stream->sizes);
    free(stream);
}

bool pl_stream_dry(const pl_stream *stream)
{
    return stream->job->stop_mark != 0 || (stream->ended && stream->gathered_count == 0);
}

static const plait_error *callback_error(uint64_t mark, int value, const char *what, size_t index)
{
    const plait_error *cause = pl_error_of_callback(mark, value, what);
    plait_error like = *cause;
    like.index = index;
    const plait_error *error = pl_error_new(&like, pl_error_raw_trace(cause), "%s", cause->message);
    plait_error_free(cause);
    return error;
}

static void end_source(pl_stream *stream, const plait_error *failure)
{
    stream->ended = true;
    stream->failure = failure;
    pl_meter_set_total(stream->job->meter, stream->index - stream->job->spec.first_index);
}

static void refuse_item(pl_stream *stream, int code, const char *fault)
{
    const plait_error like = {.code = code, .index = stream->index};
    end_source(stream, pl_error_new(&like, (plait_bytes){0}, "the source's item %zu %s",
                                    stream->index, fault));
}

static void gather(pl_stream *stream, const plait_feed *feed)
{
    const size_t in_size = stream->job->spec.in_size;
    pl_buffer *gathered = &stream->gathered;
    if (in_size != 0 && feed->size != in_size) {
        refuse_item(stream, PLAIT_EINVAL, "does not have the job's `in_size`");
    } else if (feed->data == NULL && feed->size != 0) {
        refuse_item(stream, PLAIT_EINVAL, "has a size but no data");
    } else if (stream->index == SIZE_MAX - 1) {
        refuse_item(stream, PLAIT_ELIMIT, "is past the highest index");
    } else if (feed->size > PTRDIFF_MAX ||
               !pl_buffer_reserve(gathered, feed->size + PL_CACHE_LINE) ||
               (in_size == 0 && !pl_buffer_reserve(&stream->sizes, sizeof feed->size))) {
        refuse_item(stream, PLAIT_ENOMEM, "does not fit in memory");
    } else {
        if (in_size == 0) {
            const size_t gap = -gathered->size & (pl_item_alignment(feed->size) - 1);
            memset(gathered->data + gathered->size, 0, gap);
            gathered->size += gap;
        }
        if (feed->size > 0)
            memcpy(gathered->data + gathered->size, feed->data, feed->size);
        gathered->size += feed->size;
        if (in_size == 0) {
            gathered->data[gathered->size++] = '\0';
            pl_buffer_add(&stream->sizes, &feed->size, sizeof feed->size);
        }
        stream->gathered_count++;
        stream->index++;
        stream->held++;
    }
}

/* Gathers a valid item of fixed size that the buffer has room for; false for any other. */
static inline bool gather_quickly(pl_stream *stream, const plait_feed *feed)
{
    pl_buffer *gathered = &stream->gathered;
    const size_t size = stream->job->spec.in_size;
    if (size == 0 || feed->size != size || feed->data == NULL ||
        gathered->capacity - gathered->size <= size || stream->index == SIZE_MAX - 1)
        return false;
    char *place = gathered->data + gathered->size;
    gathered->size += size;
    stream->gathered_count++;
    stream->index++;
    stream->held++;
    if (size == sizeof(uint64_t))
        memcpy(place, feed->data, sizeof(uint64_t));
    else
        memcpy(place, feed->data, size);
    return true;
}

static inline void ask_source(pl_stream *stream)
{
    const plait_job *spec = &stream->job->spec;
    plait_feed feed = {.index = stream->index, .fd = -1};
    const uint64_t mark = pl_self.errors;
    const int value = spec->source(&feed, spec->context);
    if (value == PLAIT_OK) {
        if (!gather_quickly(stream, &feed))
            gather(stream, &feed);
    } else if (value == PLAIT_AGAIN) {
        stream->asleep = true;
        stream->fd = feed.fd;
        stream->ask_at = pl_now() + ASK_AGAIN_SECONDS;
    } else {
        end_source(stream, value == PLAIT_END
                               ? NULL
                               : callback_error(mark, value, "the source", stream->index));
    }
}

static bool is_full(const pl_stream *stream, unsigned workers)
{
    return stream->block_bytes + stream->result_bytes > WINDOW_BYTES * workers;
}

static size_t least_window(const plait_job *spec, unsigned workers)
{
    return pl_max(pl_min(spec->batch, SIZE_MAX / 65536) * WINDOW_LEAST_CALLS * workers,
                  spec->batch);
}

size_t pl_stream_room(const pl_stream *stream, size_t index, unsigned workers)
{
    const plait_job *spec = &stream->job->spec;
    if (spec->window != 0 || stream->result_bytes <= WINDOW_BYTES / 2 * workers ||
        !is_full(stream, workers))
        return SIZE_MAX;
    /* Only the calls that the sink needs next can make room. */
    const size_t oldest = stream->first->block.index + stream->first->lowest * spec->batch;
    const size_t items = pl_excess(least_window(spec, workers), index - oldest);
    return pl_min(pl_divide_up(items, spec->batch), WINDOW_LEAST_CALLS / 2);
}

/* How many items the next block may have, those that are gathered among them. */
static size_t block_items(const pl_stream *stream, size_t calls, unsigned workers)
{
    const plait_job *spec = &stream->job->spec;
    const size_t in_blocks = stream->held - stream->gathered_count;
    size_t window = spec->window;
    if (window == 0)
        window = pl_max(is_full(stream, workers) ? 0 : WINDOW_ITEMS * workers,
                        least_window(spec, workers));
    /* Every worker gets a share of the window, and has another to go on with. */
    const size_t share = pl_max(1, window / (2 * (size_t)workers) / spec->batch);
    return pl_min(pl_min(calls, share), pl_excess(window, in_blocks) / spec->batch) * spec->batch;
}

static void *carve(char **place, size_t size)
{
    void *start = size > 0 ? *place : NULL;
    *place += pl_round_up(size, PL_CACHE_LINE);
    return start;
}

/* Makes a block of the first `count` gathered items. */
static pl_block *seal(pl_stream *stream, size_t count)
{
    pl_job *job = stream->job;
    const size_t calls = pl_divide_up(count, job->spec.batch);
    const size_t in_size =
        job->spec.in_size != 0 ? count * job->spec.in_size : stream->gathered.size;
    const size_t in_table = job->spec.in_size != 0 ? 0 : count * sizeof(plait_bytes);
    const size_t out_table = job->emits ? count * sizeof(plait_bytes) : 0;
    const size_t out_size = count * job->spec.out_size;
    const size_t history = job->journal != NULL ? count : 0;
    const size_t bytes = sizeof(held_block) + calls * (sizeof(plait_error *) + 2 * sizeof(bool)) +
                         history + in_table + out_table + in_size + out_size + 9 * PL_CACHE_LINE;
    char *place = malloc(bytes);
    if (place == NULL) {
        pl_job_check(job, pl_fail_memory());
        return NULL;
    }
    held_block *held = (held_block *)(void *)place;
    pl_block *block = &held->block;
    *held = (held_block){.bytes = bytes, .left = calls};
    *block =
        (pl_block){.index = stream->index - stream->gathered_count, .count = count, .calls = calls};
    place += sizeof *held + -(uintptr_t)(held + 1) % PL_CACHE_LINE;
    char *const zeroed = place;
    block->errors = carve(&place, calls * sizeof(plait_error *));
    block->finished = carve(&place, calls * sizeof(bool));
    held->given = carve(&place, calls * sizeof(bool));
    block->history = carve(&place, history);
    block->out_bytes = carve(&place, out_table);
    memset(zeroed, 0, (size_t)(place - zeroed));
    block->out = carve(&place, out_size);
    plait_bytes *in_bytes = carve(&place, in_table);
    memcpy(place, stream->gathered.data, in_size);
    block->in = in_bytes == NULL ? place : NULL;
    block->in_bytes = in_bytes;
    for (size_t i = 0; in_bytes != NULL && i < count; i++) {
        const size_t size = ((const size_t *)(const void *)stream->sizes.data)[i];
        place += -(uintptr_t)place & (pl_item_alignment(size) - 1);
        in_bytes[i] = (plait_bytes){place, size};
        place += size + 1;
    }

    stream->gathered.size -= in_size;
    memmove(stream->gathered.data, stream->gathered.data + in_size, stream->gathered.size);
    stream->sizes.size = 0;
    stream->gathered_count -= count;
    stream->block_bytes += bytes;
    *stream->end = held;
    stream->end = &held->next;
    return block;
}

static void begin_rest(pl_stream *stream, double took)
{
    const bool paused = took >= PAUSE_SECONDS;
    stream->pauses += paused;
    stream->resting = true;
    stream->rest_until = pl_now() + (paused ? pl_sooner(took * REST_SHARE, LONGEST_REST) : 0);
}

pl_block *pl_stream_pull(pl_stream *stream, size_t calls, unsigned workers)
{
    pl_job *job = stream->job;
    const size_t batch = job->spec.batch;
    const size_t wanted = block_items(stream, calls, workers);
    if (wanted == 0 || stream->resting || pl_stream_dry(stream))
        return NULL;
    /* Any call of the source may be the one that blocks, so the clock is read after each. */
    const int64_t start = pl_ticks();
    while (stream->gathered_count < wanted && !stream->ended && !stream->asleep) {
        if (job->stop_mark != 0 || pl_cancel_triggered(job->spec.cancel))
            return NULL;
        ask_source(stream);
        const int64_t took = pl_ticks() - start;
        if (took > 0) {
            begin_rest(stream, (double)took * 1e-9);
            break;
        }
        if (stream->gathered.size >= BLOCK_BYTES && stream->gathered_count >= batch)
            break;
    }
    size_t count = stream->gathered_count;
    if (count >= batch)
        stream->pauses = 0;
    /* One pause alone may be the scheduler's doing, and does not cut a call short. */
    if (!stream->ended && !(job->loose_batch && (stream->asleep || stream->pauses > 1)))
        count -= count % batch;
    return count > 0 ? seal(stream, count) : NULL;
}

bool pl_stream_resting(const pl_stream *stream, double *seconds)
{
    if (stream->resting)
        *seconds = stream->rest_until - pl_now();
    return stream->resting;
}

void pl_stream_resume(pl_stream *stream)
{
    stream->resting = false;
}

static size_t result_bytes(const pl_block *block, size_t call)
{
    const plait_error *error = block->errors[call];
    if (error != NULL)
        return sizeof *error + strlen(error->message) + pl_error_raw_trace(error).size;
    return block->out_bytes != NULL ? block->out_bytes[call].size : 0;
}

void pl_stream_finished(pl_stream *stream, pl_block *block, size_t from, size_t to)
{
    if (stream == NULL)
        return;
    held_block *held = (held_block *)block;
    memset(block->finished + from, true, to - from);
    held->ready += to - from;
    if (block->out_bytes != NULL || stream->job->failed != 0)
        for (size_t call = from; call < to; call++)
            stream->result_bytes += result_bytes(block, call);
}

/* pl_job_stopped, without a call for each item of a job that runs on. */
static inline bool is_stopped(pl_job *job)
{
    return (atomic_load_explicit(&job->stop_mark, memory_order_relaxed) != 0 ||
            pl_cancel_triggered(job->spec.cancel)) &&
           pl_job_stopped(job);
}

static void give_call(pl_stream *stream, const pl_block *block, size_t call)
{
    pl_job *job = stream->job;
    const plait_job *spec = &job->spec;
    const size_t from = call * spec->batch;
    const size_t to = pl_min(from + spec->batch, block->count);
    size_t taken = 0;
    for (size_t i = from; i < to && !is_stopped(job); i++) {
        plait_result result = {.index = block->index + i};
        if (block->history != NULL) {
            result.recalled = (block->history[i] & PL_ITEM_RECALLED) != 0;
            result.delivered = (block->history[i] & PL_ITEM_DELIVERED) != 0;
        }
        result.in = block->in != NULL ? (plait_bytes){block->in + i * spec->in_size, spec->in_size}
                                      : block->in_bytes[i];
        if (block->errors[call] != NULL)
            result.error = pl_error_for_item(block->errors[call], i - from);
        else if (block->out != NULL)
            result.out = (plait_bytes){block->out + i * spec->out_size, spec->out_size};
        else
            result.out = block->out_bytes[i];
        const uint64_t mark = pl_self.errors;
        const int value = spec->sink(&result, spec->context);
        taken += value == 0;
        /* A sink that stops at a failed item need not say why. */
        if (value != 0)
            pl_job_break(job, result.error != NULL
                                  ? plait_error_keep(result.error)
                                  : callback_error(mark, value, "the sink", result.index));
        if (result.error != NULL)
            plait_error_free(result.error);
    }
    if (block->history != NULL && block->errors[call] == NULL)
        pl_resume_delivered(job, block, call, taken);
    stream->held -= to - from;
    if (block->out_bytes != NULL || block->errors[call] != NULL) {
        stream->result_bytes -= result_bytes(block, call);
        release_call(block, call);
    }
}

static void give_block(pl_stream *stream, held_block *held)
{
    const pl_job *job = stream->job;
    const pl_block *block = &held->block;
    for (size_t call = held->lowest; call < block->calls && held->ready > 0; call++) {
        if ((!block->finished[call] && !job->spec.unordered) ||
            pl_stop_mark_bars(&job->stop_mark, block->index + call * job->spec.batch))
            break;
        if (block->finished[call] && !held->given[call]) {
            give_call(stream, block, call);
            held->given[call] = true;
            held->ready--;
            held->left--;
        }
        held->lowest += held->lowest == call && held->given[call];
    }
}

bool pl_stream_drain(pl_stream *stream)
{
    const size_t before = stream->held;
    for (held_block **link = &stream->first, *held; (held = *link) != NULL;) {
        give_block(stream, held);
        if (held->left == 0) {
            *link = held->next;
            if (*link == NULL)
                stream->end = link;
            stream->block_bytes -= held->bytes;
            free(held);
        } else if (stream->job->spec.unordered) {
            link = &held->next;
        } else {
            break;
        }
    }
    if (stream->job->journal != NULL)
        pl_resume_drained(stream->job);
    return stream->held != before;
}

bool pl_stream_asleep(const pl_stream *stream)
{
    return stream->asleep;
}

int pl_stream_awaits(const pl_stream *stream, double *seconds)
{
    if (!stream->asleep)
        return -1;
    if (stream->fd < 0)
        *seconds = stream->ask_at - pl_now();
    return stream->fd;
}

void pl_stream_woke(pl_stream *stream, int revents)
{
    if (!stream->asleep)
        return;
    stream->asleep = stream->fd < 0 ? pl_now() < stream->ask_at : revents == 0;
    if ((revents & POLLNVAL) != 0)
        refuse_item(stream, PLAIT_EINVAL, "waits for a descriptor that is not open");
}
