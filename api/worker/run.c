/* Runs one chunk in a worker, and writes its reply. */
#include "worker/worker.h"

#include "base/cancel.h"
#include "base/error.h"
#include "common/clock.h"
#include "common/memory.h"
#include "job/pace.h"
#include "lock/jobs.h"
#include "store/worker.h"
#include "worker/desk.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEPT_BUFFER ((size_t)8 << 20)
/* No process can be started in less. */
#define BRIEF_SECONDS 20e-6

/* Only an isolated worker's streams and environment are the library's to change. */
static bool isolated;

typedef struct chunk_run {
    pl_executor executor;
    plait_loaded *loaded;
    plait_worker *worker;
    pl_draft draft;
} chunk_run;

static char *room_for_inputs(plait_loaded *loaded, size_t size)
{
    if (size > loaded->inputs_size || loaded->inputs_size > pl_max(KEPT_BUFFER, 2 * size)) {
        free(loaded->inputs);
        loaded->inputs = pl_malloc_aligned(size);
        loaded->inputs_size = loaded->inputs != NULL ? size : 0;
    }
    return loaded->inputs;
}

/* Gives each item the alignment and the closing NUL that it may have had in the caller. */
static int unpack_varying(plait_loaded *loaded, pl_block *block, plait_bytes packed)
{
    pl_reader items = pl_reader_of(packed);
    if (loaded->job.spec.batch != 1 || block->count > packed.size / sizeof(uint64_t))
        return pl_wire_malformed("chunk");
    pl_reader sizes = items;
    pl_read(&items, block->count * sizeof(uint64_t));
    const size_t table = block->count * sizeof(plait_bytes);
    char *place = room_for_inputs(loaded, table + (block->count + 1) * PL_CACHE_LINE + items.left);
    if (place == NULL)
        return pl_fail_memory();
    plait_bytes *in_bytes = loaded->inputs;
    place += table;
    for (size_t i = 0; i < block->count; i++) {
        const uint64_t size = pl_read_u64(&sizes);
        if (size > items.left)
            return pl_wire_malformed("chunk");
        place += -(uintptr_t)place & (pl_item_alignment((size_t)size) - 1);
        in_bytes[i] =
            (plait_bytes){memcpy(place, pl_read(&items, (size_t)size), (size_t)size), (size_t)size};
        place[size] = '\0';
        place += size + 1;
    }
    block->in_bytes = in_bytes;
    return items.left == 0 ? PLAIT_OK : pl_wire_malformed("chunk");
}

static int unpack_fixed(plait_loaded *loaded, pl_block *block, plait_bytes packed)
{
    const size_t item = loaded->job.spec.in_size;
    size_t size = 0;
    if (__builtin_mul_overflow(block->count, item, &size) || size != packed.size)
        return pl_wire_malformed("chunk");
    if (size == 0)
        return PLAIT_OK;
    block->in = packed.data;
    if (loaded->job.in_place || (uintptr_t)packed.data % pl_min(item & -item, PL_CACHE_LINE) == 0)
        return PLAIT_OK;
    char *aligned = room_for_inputs(loaded, size);
    if (aligned == NULL)
        return pl_fail_memory();
    block->in = memcpy(aligned, packed.data, size);
    return PLAIT_OK;
}

static int find_inherited(plait_loaded *loaded, pl_block *block)
{
    const pl_job *job = &loaded->job;
    const pl_block *all = &job->items;
    const size_t before = block->index - all->index;
    if (!loaded->inherited || block->index < all->index || before > all->count ||
        block->count > all->count - before)
        return pl_wire_malformed("chunk");
    block->in = all->in != NULL ? all->in + before * job->spec.in_size : NULL;
    block->in_bytes = all->in_bytes != NULL ? all->in_bytes + before : NULL;
    return PLAIT_OK;
}

static int prepare(chunk_run *run, plait_loaded *loaded, const pl_chunk_view *chunk,
                   pl_block *block)
{
    if (loaded == NULL) {
        pl_fail_memory();
        return PLAIT_ENOMEM;
    }
    if (loaded->refusal != NULL)
        return pl_fail_with(loaded->refusal);
    const pl_job *job = &loaded->job;
    *block = (pl_block){.index = (size_t)chunk->head.index,
                        .count = (size_t)chunk->head.count,
                        .calls = pl_divide_up((size_t)chunk->head.count, job->spec.batch)};
    if (block->calls > 1 && job->out_step > PL_CHUNK_BYTES / block->calls)
        return pl_wire_malformed("chunk");
    const int code = (chunk->head.flags & PL_CHUNK_INHERITED) != 0 ? find_inherited(loaded, block)
                     : (chunk->head.flags & PL_CHUNK_VARIES) != 0
                         ? unpack_varying(loaded, block, chunk->rest)
                         : unpack_fixed(loaded, block, chunk->rest);
    if (code != PLAIT_OK)
        return code;
    const bool in_place = job->in_place;
    if (in_place && block->in == NULL)
        return pl_wire_malformed("chunk");

    const size_t results_size = pl_out_before(job, block, block->calls);
    if (!pl_draft_begin(&run->draft, chunk->head.ticket, block->calls, job->out_step, results_size))
        return pl_fail(PLAIT_ENOMEM, "a worker has no memory for %zu bytes of results",
                       results_size);
    if ((chunk->head.flags & PL_CHUNK_INHERITED) != 0 && block->in != NULL)
        pl_pages_expect(block->in, block->count * job->spec.in_size);
    block->out = results_size > 0 ? run->draft.results : NULL;
    /* A function may depend on `in` being `out`, as it is on threads. */
    if (in_place)
        block->in = memcpy(run->draft.results, block->in, results_size);
    return PLAIT_OK;
}

static pl_reply_record record_of(pl_wire_record_kind kind, size_t call, const plait_error *error)
{
    return (pl_reply_record){.head = {.call = call,
                                      .kind = kind,
                                      .code = error->code,
                                      .value = error->value,
                                      .attempt = error->attempt},
                             .trace = pl_error_raw_trace(error),
                             .data = {error->message, strlen(error->message)}};
}

/* Answers with this thread's error. */
static plait_bytes refuse(pl_draft *draft, uint64_t ticket)
{
    free(*draft->heap);
    *draft->heap = NULL;
    pl_reply_record record = record_of(PL_RECORD_REFUSED, 0, plait_last_error());
    record.data.size = pl_min(record.data.size, PL_CHUNK_BYTES);
    pl_draft_begin(draft, ticket, 1, 0, 0);
    pl_draft_add(draft, &record);
    return pl_draft_finish(draft, 0, 0, 0);
}

static bool keep_passed(pl_executor *executor, size_t call)
{
    chunk_run *run = (chunk_run *)executor;
    const pl_reply_record record = {
        .head = {.call = call, .kind = PL_RECORD_PASSED, .attempt = executor->call.attempt},
        .data = {executor->emitted.data, executor->emitted.size}};
    const bool kept =
        (record.data.size == 0 && record.head.attempt == 0) || pl_draft_add(&run->draft, &record);
    if (*run->draft.heap != NULL)
        atomic_store(&executor->cursor->limit, 0);
    return kept;
}

static void poll_worker(pl_executor *executor)
{
    plait_worker *worker = ((chunk_run *)executor)->worker;
    worker->poll(worker);
}

/* Where a stretch of calls began. */
typedef struct stretch {
    double start;
    size_t at;
} stretch;

/* Tells the programs that the coming calls start from those of earlier ones. Calls that take long
 * enough to start one are made one at a time. */
static void begin_stretch(pl_cursor *cursor, stretch *last, size_t at, double now)
{
    const double seconds = now - last->start;
    if (at == 0 || seconds >= BRIEF_SECONDS)
        pl_descendants_begin_call();
    if (seconds >= BRIEF_SECONDS * (double)(at - last->at))
        atomic_store_explicit(&cursor->limit, at + 1, memory_order_relaxed);
    *last = (stretch){now, at};
}

/* Makes calls until the chunk ends or is cut short; false if a failure could not be recorded. */
static bool run_calls(chunk_run *run, const pl_block *block, size_t end, double budget, size_t *at)
{
    pl_executor *executor = &run->executor;
    pl_desk *desk = run->draft.desk;
    pl_pace pace = {.start = desk->start, .budget = budget};
    stretch last = {.start = desk->start};
    bool kept = true;
    while ((*at == 0 || *run->draft.heap == NULL) && pl_pace_next(&pace, &desk->cursor, *at, end)) {
        begin_stretch(&desk->cursor, &last, *at, pace.now);
        if (executor->poll != NULL)
            executor->poll(executor);
        const plait_error *error = pl_execute(executor, block, at);
        if (error == NULL && *at < desk->cursor.limit)
            break;
        if (error == NULL)
            continue;
        const pl_reply_record record = record_of(PL_RECORD_FAILED, *at, error);
        kept = pl_draft_add(&run->draft, &record);
        plait_error_free(error);
        if (!kept)
            break;
        ++*at;
        if (!executor->job->spec.keep_going) {
            run->loaded->stop = executor->call.index + 1;
            break;
        }
    }
    pl_pace_end(&pace);
    return kept;
}

static bool run_chunk(chunk_run *run, const pl_block *block, const pl_wire_chunk *head,
                      size_t *done)
{
    plait_worker *worker = run->worker;
    plait_loaded *loaded = run->loaded;
    pl_job *job = &loaded->job;
    if ((head->flags & PL_CHUNK_INSISTS) != 0)
        loaded->stop = 0;
    size_t end = loaded->stop > 0 && block->index >= loaded->stop ? 0 : block->calls;
    if (worker->max_items > 0) {
        const size_t left = pl_excess(worker->max_items, worker->items);
        end = pl_min(end, pl_max(1, left / job->spec.batch));
    }
    pl_executor *executor = &run->executor;
    if (isolated)
        pl_inner_limit_worker(job->frame.scope);
    pl_stay stay;
    pl_surroundings_enter(&stay, &loaded->surroundings, isolated, job->spec.timeout > 0);
    pl_executor_enter(executor, job, &run->draft.desk->cursor, head->worker);
    executor->stop_mark = &run->draft.desk->stop_mark;
    executor->first_attempt = head->attempt;
    executor->keep = keep_passed;
    executor->poll = worker->poll != NULL ? poll_worker : NULL;
    run->draft.desk->running = true;
    run->draft.desk->timeout = job->spec.timeout;
    const bool whole = run_calls(run, block, end, head->budget, done);
    pl_descendants_release();
    pl_executor_leave(executor);
    pl_surroundings_leave(&stay);
    worker->items += pl_items_before(job, block, *done);
    return whole;
}

typedef struct chunk_call {
    chunk_run *run;
    const pl_block *block;
    const pl_wire_chunk *head;
    size_t done;
    bool whole;
} chunk_call;

static void call_chunk(void *argument)
{
    chunk_call *call = argument;
    call->whole = run_chunk(call->run, call->block, call->head, &call->done);
}

/* A worker that was started without knowing the job may have too small a stack for it. */
static int run_on_stack(chunk_call *call)
{
    static PL_THREAD_LOCAL size_t have;
    const plait_loaded *loaded = call->run->loaded;
    const size_t wanted = (size_t)loaded->job.frame.scope->core[PL_SET_STACK_SIZE].integer;
    /* A fork has the stack of the thread that made it, so only a setting overrides that. */
    const bool suits = loaded->inherited && !loaded->job.own_stack_size;
    if (have == 0 && !suits && (have = pl_main_stack_left()) == 0)
        have = pl_thread_stack_size();
    /* Guard pages and thread-local data come out of what a thread was asked to have. */
    if (suits || have >= wanted - wanted / 16)
        call_chunk(call);
    else if (!pl_call_on_stack(wanted, call_chunk, call))
        return pl_fail(PLAIT_ENOMEM, "a worker has no memory for a stack of `stack_size`");
    return call->whole ? PLAIT_OK : pl_fail_memory();
}

int pl_worker_run(plait_loaded *loaded, plait_worker *worker, plait_bytes chunk, plait_bytes *reply)
{
    pl_chunk_view view;
    int code = pl_wire_read_chunk(&view, chunk);
    if (code != PLAIT_OK)
        return code;
    void *no_heap = NULL;
    chunk_run run;
    run.loaded = loaded;
    run.worker = worker;
    run.draft =
        (pl_draft){.desk = worker->desk, .heap = loaded != NULL ? &loaded->reply : &no_heap};
    free(*run.draft.heap);
    *run.draft.heap = NULL;

    pl_block block = {0};
    chunk_call call = {.run = &run, .block = &block, .head = &view.head};
    const pid_t pid = getpid();
    code = prepare(&run, loaded, &view, &block);
    if (code == PLAIT_OK)
        code = run_on_stack(&call);
    const size_t done = call.done;
    /* An item forked, and its child returned too. */
    if (getpid() != pid)
        _exit(EXIT_FAILURE);
    if (isolated)
        pl_guard_flush();
    run.draft.desk->timeout = 0;
    run.draft.desk->running = false;
    *reply =
        code != PLAIT_OK
            ? refuse(&run.draft, view.head.ticket)
            : pl_draft_finish(&run.draft, done, pl_out_before(&loaded->job, &block, done),
                              pl_cancel_triggered(loaded->job.spec.cancel) ? PL_REPLY_CANCELS : 0);
    return PLAIT_OK;
}

int pl_worker_begin(void *desk)
{
    isolated = true;
    pl_desk *ours = desk;
    pl_descendants_begin(&ours->descent);
    return pl_guard_begin(&ours->words, ours->signals);
}

void pl_worker_end(void)
{
    pl_store_end_process();
    pl_locks_release_all();
    pl_guard_flush();
}
