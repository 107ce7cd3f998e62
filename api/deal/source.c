#include "deal/source.h"

#include "base/cancel.h"
#include "base/error.h"
#include "common/clock.h"
#include "job/meter.h"
#include "job/pace.h"

#include <poll.h>
#include <string.h>

#define MOST_BYTES ((size_t)256 << 10)
/* So many calls of one reading are timed singly, and then up to so many together. */
#define TIMED_CALLS 8U
#define LONGEST_STRETCH 1024U
/* A source that takes this long has paused, and rests for a share of that time afterwards. */
#define PAUSE_SECONDS 6e-3
#define REST_SHARE 0.1
#define LONGEST_REST 0.1
#define ASK_AGAIN_SECONDS 1e-3

const plait_error *pl_callback_error(uint64_t mark, int value, const char *what, size_t index)
{
    const plait_error *cause = pl_error_of_callback(mark, value, what);
    plait_error like = *cause;
    like.index = index;
    const plait_error *error = pl_error_new(&like, pl_error_raw_trace(cause), "%s", cause->message);
    plait_error_free(cause);
    return error;
}

static void end_source(pl_source *source, const plait_error *failure)
{
    source->ended = true;
    source->failure = failure;
    pl_meter_set_total(source->job->meter, source->index - source->job->spec.first_index);
}

static void refuse_item(pl_source *source, int code, const char *fault)
{
    const plait_error like = {.code = code, .index = source->index};
    end_source(source, pl_error_new(&like, (plait_bytes){0}, "the source's item %zu %s",
                                    source->index, fault));
}

static void gather(pl_source *source, const plait_feed *feed)
{
    const size_t in_size = source->job->spec.in_size;
    pl_buffer *gathered = &source->gathered;
    if (in_size != 0 && feed->size != in_size) {
        refuse_item(source, PLAIT_EINVAL, "does not have the job's `in_size`");
    } else if (feed->data == NULL && feed->size != 0) {
        refuse_item(source, PLAIT_EINVAL, "has a size but no data");
    } else if (source->index == SIZE_MAX - 1) {
        refuse_item(source, PLAIT_ELIMIT, "is past the highest index");
    } else if (feed->size > PTRDIFF_MAX ||
               !pl_buffer_reserve(gathered, feed->size + PL_CACHE_LINE) ||
               (in_size == 0 && !pl_buffer_reserve(&source->sizes, sizeof feed->size))) {
        refuse_item(source, PLAIT_ENOMEM, "does not fit in memory");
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
            pl_buffer_add(&source->sizes, &feed->size, sizeof feed->size);
        }
        source->count++;
        source->index++;
    }
}

static void take_answer(pl_source *source, const plait_feed *feed, int value, uint64_t mark)
{
    if (value == PLAIT_OK) {
        gather(source, feed);
    } else if (value == PLAIT_AGAIN) {
        source->asleep = true;
        source->fd = feed->fd;
        source->ask_at = pl_now() + ASK_AGAIN_SECONDS;
    } else {
        end_source(source, value == PLAIT_END
                               ? NULL
                               : pl_callback_error(mark, value, "the source", source->index));
    }
}

static inline bool is_stopped(const pl_job *job)
{
    return atomic_load_explicit(&job->stop_mark, memory_order_relaxed) != 0 ||
           pl_cancel_triggered(job->spec.cancel);
}

static void ask_once(pl_source *source)
{
    const plait_job *spec = &source->job->spec;
    plait_feed feed = {.index = source->index, .fd = -1};
    const uint64_t mark = pl_self.errors;
    take_answer(source, &feed, spec->source(&feed, spec->context), mark);
}

/* Small items are spared a call of memcpy. */
static inline void copy_item(char *to, const char *from, size_t size)
{
    if (size >= 8 && size <= 16) {
        memcpy(to, from, 8);
        if (size > 8)
            memcpy(to + size - 8, from + size - 8, 8);
    } else if (size == 4) {
        memcpy(to, from, 4);
    } else {
        memcpy(to, from, size);
    }
}

static inline void count_up_to(pl_source *source, size_t index, size_t size)
{
    source->count += index - source->index;
    source->gathered.size += (index - source->index) * size;
    source->index = index;
}

/* Asks for items of `size` bytes, for which there is room, until their index reaches the cursor's
 * limit or an answer is anything but such an item. The source itself may trigger the `token`. */
__attribute__((always_inline)) static inline void
ask_tightly(pl_source *source, const pl_cursor *cursor, size_t size, const plait_cancel *token)
{
    plait_source_fn *volatile const fn = source->job->spec.source; /* registers are short */
    void *volatile const context = source->job->spec.context;
    char *place = source->gathered.data + source->gathered.size;
    size_t index = source->index;
    plait_feed feed;
    uint64_t mark = 0;
    int value = PLAIT_OK;
    for (;;) {
        feed.index = index;
        feed.data = NULL;
        feed.size = 0;
        feed.fd = -1;
        mark = pl_self.errors;
        value = fn(&feed, context);
        if (__builtin_expect(value != PLAIT_OK || feed.size != size || feed.data == NULL, 0))
            break;
        copy_item(place, feed.data, size);
        place += size;
        if (__builtin_expect(++index >=
                                     atomic_load_explicit(&cursor->limit, memory_order_relaxed) ||
                                 pl_cancel_triggered(token),
                             0)) {
            count_up_to(source, index, size);
            return;
        }
    }
    count_up_to(source, index, size);
    take_answer(source, &feed, value, mark);
}

__attribute__((noinline, aligned(PL_CACHE_LINE))) static void ask_for_words(pl_source *source,
                                                                            const pl_cursor *cursor)
{
    ask_tightly(source, cursor, sizeof(uint64_t), NULL);
}

__attribute__((noinline, aligned(PL_CACHE_LINE))) static void ask_for_any(pl_source *source,
                                                                          const pl_cursor *cursor)
{
    ask_tightly(source, cursor, source->job->spec.in_size, source->job->spec.cancel);
}

static bool wants_more(const pl_source *source, size_t wanted)
{
    return source->count < wanted && !source->ended && !source->asleep &&
           (source->gathered.size < MOST_BYTES || source->count < source->job->spec.batch) &&
           !is_stopped(source->job);
}

/* Asks at least once, and then up to the cursor's limit. */
static void ask(pl_source *source, const pl_cursor *cursor, size_t wanted)
{
    const size_t size = source->job->spec.in_size;
    const size_t limit = atomic_load_explicit(&cursor->limit, memory_order_relaxed);
    if (size == 0 || limit <= source->index + 1 ||
        !pl_buffer_reserve(&source->gathered, (limit - source->index) * size)) {
        do
            ask_once(source);
        while (source->index < atomic_load_explicit(&cursor->limit, memory_order_relaxed) &&
               wants_more(source, wanted));
    } else if (size == sizeof(uint64_t) && source->job->spec.cancel == NULL) {
        ask_for_words(source, cursor);
    } else {
        ask_for_any(source, cursor);
    }
}

/* How many more items one stretch may ask for. */
static size_t stretch_of(const pl_source *source, size_t wanted)
{
    const size_t by_bytes =
        pl_excess(MOST_BYTES, source->gathered.size) / pl_max(source->job->spec.in_size, 1);
    return pl_min(pl_min(wanted - source->count, SIZE_MAX - 1 - source->index),
                  pl_min(by_bytes, LONGEST_STRETCH));
}

static void begin_rest(pl_source *source, double took)
{
    const bool paused = took >= PAUSE_SECONDS;
    source->pauses += paused;
    source->resting = true;
    source->rest_until = pl_now() + (paused ? pl_sooner(took * REST_SHARE, LONGEST_REST) : 0);
}

/* Any call of the source may be the one that blocks. So the clock is read after each, unless the
 * pacer is there to end a stretch that lasts. */
static void gather_until_tick(pl_source *source, size_t wanted)
{
    pl_cursor cursor;
    atomic_init(&cursor.limit, 0);
    pl_pace pace = {0};
    const int64_t start = pl_ticks();
    for (unsigned asked = 0; !source->resting && wants_more(source, wanted); asked++) {
        if (asked >= TIMED_CALLS && source->paced)
            pl_pace_stretch(&pace, &cursor, source->index, stretch_of(source, wanted));
        ask(source, &cursor, wanted);
        const int64_t took = pl_ticks() - start;
        if (took > 0)
            begin_rest(source, (double)took * 1e-9);
    }
    pl_pace_end(&pace);
}

size_t pl_source_read(pl_source *source, size_t wanted)
{
    const pl_job *job = source->job;
    if (source->resting)
        return 0;
    gather_until_tick(source, wanted);
    if (is_stopped(job))
        return 0;
    const size_t count = source->count;
    if (count >= job->spec.batch)
        source->pauses = 0;
    /* One pause alone may be the scheduler's doing, and does not cut a call short. */
    const bool cut = source->ended || (job->loose_batch && (source->asleep || source->pauses > 1));
    return cut ? count : count - count % job->spec.batch;
}

size_t pl_source_bytes(const pl_source *source, size_t count)
{
    const size_t size = source->job->spec.in_size;
    return size != 0
               ? count * size
               : pl_round_up(count * sizeof(plait_bytes), PL_CACHE_LINE) + source->gathered.size;
}

void pl_source_move(pl_source *source, pl_block *block, char *place)
{
    pl_buffer *gathered = &source->gathered;
    size_t size = block->count * source->job->spec.in_size;
    block->index = source->index - source->count;
    if (size != 0) {
        block->in = memcpy(place, gathered->data, size);
    } else {
        plait_bytes *items = (plait_bytes *)(void *)place;
        block->in_bytes = items;
        size = gathered->size;
        place += pl_round_up(block->count * sizeof *items, PL_CACHE_LINE);
        memcpy(place, gathered->data, size);
        for (size_t i = 0; i < block->count; i++) {
            items[i].size = ((const size_t *)(const void *)source->sizes.data)[i];
            place += -(uintptr_t)place & (pl_item_alignment(items[i].size) - 1);
            items[i].data = place;
            place += items[i].size + 1;
        }
    }
    gathered->size -= size;
    memmove(gathered->data, gathered->data + size, gathered->size);
    source->sizes.size = 0;
    source->count -= block->count;
}

void pl_source_end(pl_source *source)
{
    /* After a failed item, whether the source was asked that far depends on the backend. */
    if (source->failure != NULL && source->job->stop_mark == 0)
        pl_job_break(source->job, source->failure);
    else
        plait_error_free(source->failure);
    pl_buffer_free(&source->gathered);
    pl_buffer_free(&source->sizes);
}

bool pl_source_resting(const pl_source *source, double *seconds)
{
    if (source->resting)
        *seconds = source->rest_until - pl_now();
    return source->resting;
}

void pl_source_resume(pl_source *source)
{
    source->resting = false;
}

int pl_source_awaits(const pl_source *source, double *seconds)
{
    if (!source->asleep)
        return -1;
    if (source->fd < 0)
        *seconds = source->ask_at - pl_now();
    return source->fd;
}

void pl_source_woke(pl_source *source, int revents)
{
    if (!source->asleep)
        return;
    source->asleep = source->fd < 0 ? pl_now() < source->ask_at : revents == 0;
    if ((revents & POLLNVAL) != 0)
        refuse_item(source, PLAIT_EINVAL, "waits for a descriptor that is not open");
}
