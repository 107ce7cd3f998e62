#include "worker/desk.h"

#include "common/clock.h"
#include "common/memory.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

/* Kept free below the records, for the reply's head and the record of a death. */
#define MARGIN ((size_t)4096)

_Static_assert(offsetof(pl_desk, sides) <= PL_DESK_HEAD, "transports zero only so much");
_Static_assert(sizeof(pl_wire_reply) + sizeof(pl_wire_record) + PL_TRACE_MAX <= MARGIN, "margin");

/* Moves the draft to the heap, with room for `more` bytes of records. */
static bool spill(pl_draft *draft, size_t more, size_t results_kept)
{
    const size_t below = pl_round_up(MARGIN + draft->records_size + more, PL_CACHE_LINE);
    char *memory =
        draft->results_size <= PTRDIFF_MAX ? pl_malloc_aligned(below + draft->results_size) : NULL;
    if (memory == NULL)
        return false;
    char *results = memory + below;
    memcpy(results - draft->records_size, draft->results - draft->records_size,
           draft->records_size + results_kept);
    free(*draft->heap);
    *draft->heap = memory;
    draft->results = results;
    draft->room = below - MARGIN;
    return true;
}

bool pl_draft_begin(pl_draft *draft, uint64_t ticket, size_t calls, size_t out_step,
                    size_t results_size)
{
    pl_desk *desk = draft->desk;
    const bool fits = results_size <= PL_CHUNK_BYTES;
    atomic_store(&desk->ticket, 0);
    desk->cursor.next = 0;
    desk->cursor.attempt = 0;
    desk->records_size = desk->reply_size = 0;
    desk->last_safe = fits ? calls - 1 : 0;
    desk->results_at = PL_DESK_BYTES - (fits ? pl_round_up(results_size, PL_CACHE_LINE) : 0);
    desk->out_step = out_step;
    desk->start = pl_now();
    atomic_store(&desk->ticket, ticket);

    draft->results = pl_desk_bytes(desk) + desk->results_at;
    draft->results_size = results_size;
    draft->records_size = 0;
    draft->room = desk->results_at - MARGIN;
    return fits || spill(draft, 0, 0);
}

bool pl_draft_add(pl_draft *draft, const pl_reply_record *record)
{
    pl_desk *desk = draft->desk;
    const size_t size = pl_reply_record_size(record);
    if (size > draft->room - draft->records_size) {
        desk->last_safe = pl_min(desk->last_safe, (size_t)record->head.call);
        if (!spill(draft, size, draft->results_size))
            return false;
    }
    draft->records_size += size;
    pl_wire_write_record(draft->results - draft->records_size, record);
    if (*draft->heap == NULL)
        atomic_store_explicit(&desk->records_size, draft->records_size, memory_order_release);
    return true;
}

static plait_bytes add_head(const pl_draft *draft, size_t done, size_t results_size, uint32_t flags)
{
    const double seconds = pl_now() - draft->desk->start;
    const pl_wire_reply head = {.tag = PL_WIRE_TAG('R'),
                                .flags = flags,
                                .ticket = draft->desk->ticket,
                                .done = done,
                                .records_size = draft->records_size,
                                .seconds = seconds > 0 ? seconds : 0};
    char *start = draft->results - draft->records_size - sizeof head;
    memcpy(start, &head, sizeof head);
    return (plait_bytes){start, sizeof head + draft->records_size + results_size};
}

plait_bytes pl_draft_finish(pl_draft *draft, size_t done, size_t results_size, uint32_t flags)
{
    const plait_bytes reply = add_head(draft, done, results_size, flags);
    if (*draft->heap == NULL)
        atomic_store_explicit(&draft->desk->reply_size, reply.size, memory_order_release);
    return reply;
}

void pl_desk_stop(void *desk, uint64_t stop_mark)
{
    pl_desk *ours = desk;
    if (stop_mark == 0)
        atomic_store(&ours->stop_mark, 0);
    else
        pl_stop_mark_raise(&ours->stop_mark, stop_mark);
}

static pl_reply_record death(const pl_desk *desk, size_t call, int status)
{
    const pl_last_words *words = &desk->words;
    pl_reply_record record = {.head = {.call = call,
                                       .kind = PL_RECORD_DIED,
                                       .code = PLAIT_ECRASHED,
                                       .value = -1,
                                       .signal = words->signal,
                                       .attempt = desk->cursor.attempt},
                              .trace = {words->trace, pl_min(words->trace_size, PL_TRACE_MAX)}};
    /* The worker's own word comes first: it may have been killed while it was dying. */
    if (record.head.signal == 0 && status != -1 && WIFSIGNALED(status))
        record.head.signal = WTERMSIG(status);
    if (record.head.signal != 0)
        record.head.value = 0;
    else if (status != -1 && WIFEXITED(status) && words->status_unknown == 0)
        record.head.value = WEXITSTATUS(status);
    const bool killed = record.head.signal == SIGKILL || (status == -1 && words->signal == 0);
    if (words->timed_out != 0 || (killed && words->deadline > 0 && pl_now() >= words->deadline)) {
        record.head.code = PLAIT_ETIMEOUT;
        record.head.signal = record.head.value = 0;
    }
    return record;
}

/* The item that died may have written anywhere, so every offset is checked. */
int pl_desk_salvage(void *desk, uint64_t ticket, int status, plait_bytes *reply)
{
    pl_desk *ours = desk;
    pl_descendants_end(&ours->descent);
    if (ticket == 0 || ours->ticket != ticket)
        return 0;
    char *const bytes = pl_desk_bytes(ours);
    const size_t results_at = ours->results_at;
    pl_draft draft = {.desk = ours, .records_size = ours->records_size};
    size_t done = pl_min(pl_excess(ours->cursor.next, 1), ours->last_safe);
    size_t results_size = 0;
    if (results_at > PL_DESK_BYTES || results_at < MARGIN ||
        draft.records_size > results_at - MARGIN ||
        __builtin_mul_overflow(done, ours->out_step, &results_size) ||
        results_size > PL_DESK_BYTES - results_at) {
        draft.results = bytes + PL_DESK_BYTES;
        done = results_size = draft.records_size = 0;
    } else {
        draft.results = bytes + results_at;
        const size_t start = results_at - draft.records_size - sizeof(pl_wire_reply);
        const size_t size = ours->reply_size;
        if (size > 0 && size <= PL_DESK_BYTES - start) {
            *reply = (plait_bytes){bytes + start, size};
            return 1;
        }
        if (ours->cursor.next == 0)
            return 0;
    }

    /* The call that is blamed may have got as far as its own record. */
    pl_wire_record newest;
    if (draft.records_size >= sizeof newest) {
        memcpy(&newest, draft.results - draft.records_size, sizeof newest);
        const pl_reply_record sized = {.trace.size = newest.trace_size,
                                       .data.size = (size_t)newest.size};
        if (newest.call >= done)
            draft.records_size = pl_excess(draft.records_size, pl_reply_record_size(&sized));
    }
    const pl_reply_record record = death(ours, done, status);
    draft.records_size += pl_reply_record_size(&record);
    pl_wire_write_record(draft.results - draft.records_size, &record);
    *reply = add_head(&draft, done, results_size, 0);
    return 1;
}
