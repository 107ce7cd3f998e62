#include "deal/stream.h"

#include "base/cancel.h"
#include "base/error.h"
#include "deal/resume.h"

#include <stdlib.h>
#include <string.h>

/* The default window, for each worker: this many items, or fewer large ones. */
#define WINDOW_ITEMS ((size_t)32768)
#define WINDOW_BYTES ((size_t)8 << 20)
#define WINDOW_LEAST_CALLS 4U

/* The allocator gives large blocks back to the system, and their pages are slow to get again. So
 * some are kept, for this stream and the next. */
#define SPARE_STEP ((size_t)16 << 10)
#define LARGEST_SPARE ((size_t)320 << 10)
#define SPARES 8U

/* Results come from another core's cache. */
#define PREFETCH_BYTES 512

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
    pl_source *source;
    held_block *first;
    held_block **end;
    size_t held; /* items in blocks that have not been to the sink */
    size_t block_bytes;
    size_t result_bytes; /* emitted results and errors */
};

static held_block *_Atomic spares[SPARES];

/* Only its `bytes` is set, which may be more than was asked for. */
static held_block *allocate(size_t bytes)
{
    if (bytes >= SPARE_STEP && bytes <= LARGEST_SPARE) {
        bytes = pl_round_up(bytes, SPARE_STEP);
        for (size_t i = 0; i < SPARES; i++) {
            held_block *spare = spares[i] != NULL ? atomic_exchange(&spares[i], NULL) : NULL;
            if (spare != NULL && spare->bytes >= bytes)
                return spare;
            free(spare);
        }
    }
    held_block *held = malloc(bytes);
    if (held != NULL)
        held->bytes = bytes;
    return held;
}

static void release(held_block *held)
{
    for (size_t i = 0; held->bytes > SPARE_STEP && held->bytes <= LARGEST_SPARE && i < SPARES; i++)
        if (spares[i] == NULL &&
            atomic_compare_exchange_strong(&spares[i], &(held_block *){0}, held))
            return;
    free(held);
}

pl_stream *pl_stream_new(pl_source *source)
{
    pl_stream *stream = malloc(sizeof *stream);
    if (stream != NULL)
        *stream = (pl_stream){.job = source->job, .source = source, .end = &stream->first};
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
        release(held);
    }
    free(stream);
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
    size_t window = spec->window;
    if (window == 0)
        window = pl_max(is_full(stream, workers) ? 0 : WINDOW_ITEMS * workers,
                        least_window(spec, workers));
    /* Every worker gets a share of the window, and has another to go on with. */
    const size_t share = pl_max(1, window / (2 * (size_t)workers) / spec->batch);
    return pl_min(pl_min(calls, share), pl_excess(window, stream->held) / spec->batch) *
           spec->batch;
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
    const size_t out_table = job->emits ? count * sizeof(plait_bytes) : 0;
    const size_t out_size = count * job->spec.out_size;
    const size_t history = job->journal != NULL ? count : 0;
    held_block *held =
        allocate(sizeof *held + calls * (sizeof(plait_error *) + 2 * sizeof(bool)) + history +
                 out_table + out_size + pl_source_bytes(stream->source, count) + 8 * PL_CACHE_LINE);
    if (held == NULL) {
        pl_job_check(job, pl_fail_memory());
        return NULL;
    }
    *held = (held_block){
        .block = {.count = count, .calls = calls}, .bytes = held->bytes, .left = calls};
    pl_block *block = &held->block;
    char *place = (char *)(held + 1) + -(uintptr_t)(held + 1) % PL_CACHE_LINE;
    char *const zeroed = place;
    block->errors = carve(&place, calls * sizeof(plait_error *));
    block->finished = carve(&place, calls * sizeof(bool));
    held->given = carve(&place, calls * sizeof(bool));
    block->history = carve(&place, history);
    block->out_bytes = carve(&place, out_table);
    memset(zeroed, 0, (size_t)(place - zeroed));
    block->out = carve(&place, out_size);
    pl_source_move(stream->source, block, place);

    stream->held += count;
    stream->block_bytes += held->bytes;
    *stream->end = held;
    stream->end = &held->next;
    return block;
}

pl_block *pl_stream_pull(pl_stream *stream, size_t calls, unsigned workers)
{
    const size_t wanted = block_items(stream, calls, workers);
    const size_t count = wanted > 0 ? pl_source_read(stream->source, wanted) : 0;
    return count > 0 ? seal(stream, count) : NULL;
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
                                  : pl_callback_error(mark, value, "the sink", result.index));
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

/* The same for items that have passed, in a block that has nothing but `in` and `out`. */
__attribute__((always_inline)) static inline void
give_tightly(pl_job *job, const pl_block *block, size_t from, size_t to, const plait_cancel *token)
{
    const plait_job *spec = &job->spec;
    plait_result result = {.in.size = spec->in_size, .out.size = spec->out_size};
    const char *in = block->in + from * spec->in_size;
    const char *out = block->out + from * spec->out_size;
    const volatile size_t end = block->index + to; /* registers are short */
    for (size_t index = block->index + from; index < end; index++) {
        if (__builtin_expect(atomic_load_explicit(&job->stop_mark, memory_order_relaxed) ==
                                 PLAIT_NOTE_CANCEL,
                             0) ||
            (__builtin_expect(pl_cancel_triggered(token), 0) && pl_job_stopped(job)))
            return;
        result.index = index;
        result.in.data = in;
        result.out.data = out;
        __builtin_prefetch(out + PREFETCH_BYTES);
        const uint64_t mark = pl_self.errors;
        const int value = spec->sink(&result, spec->context);
        if (__builtin_expect(value != 0, 0)) {
            pl_job_break(job, pl_callback_error(mark, value, "the sink", result.index));
            return;
        }
        in += spec->in_size;
        out += spec->out_size;
    }
}

__attribute__((noinline, aligned(PL_CACHE_LINE))) static void
give_items(pl_job *job, const pl_block *block, size_t from, size_t to)
{
    if (job->spec.cancel == NULL)
        give_tightly(job, block, from, to, NULL);
    else
        give_tightly(job, block, from, to, job->spec.cancel);
}

/* Gives the sink that call, which is finished, and perhaps some after it. Returns how many. */
static size_t give_calls(pl_stream *stream, held_block *held, size_t call)
{
    pl_job *job = stream->job;
    const pl_block *block = &held->block;
    if (block->in == NULL || block->out == NULL || block->history != NULL || job->failed != 0 ||
        job->stop_mark != 0) {
        give_call(stream, block, call);
        return 1;
    }
    const bool *gap = memchr(block->finished + call, false, block->calls - call);
    size_t end = gap != NULL ? (size_t)(gap - block->finished) : block->calls;
    if (job->spec.unordered && (gap = memchr(held->given + call, true, end - call)) != NULL)
        end = (size_t)(gap - held->given);
    const size_t from = pl_items_before(job, block, call);
    const size_t to = pl_items_before(job, block, end);
    give_items(job, block, from, to);
    stream->held -= to - from;
    return end - call;
}

static void give_block(pl_stream *stream, held_block *held)
{
    const pl_job *job = stream->job;
    const pl_block *block = &held->block;
    for (size_t call = held->lowest, count; call < block->calls && held->ready > 0; call += count) {
        if ((!block->finished[call] && !job->spec.unordered) ||
            pl_stop_mark_bars(&job->stop_mark, block->index + call * job->spec.batch))
            break;
        count = 1;
        if (block->finished[call] && !held->given[call]) {
            count = give_calls(stream, held, call);
            memset(held->given + call, true, count);
            held->ready -= count;
            held->left -= count;
        }
        if (held->lowest == call && held->given[call])
            held->lowest += count;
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
            release(held);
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
