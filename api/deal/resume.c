#include "deal/resume.h"

#include "base/error.h"
#include "base/global.h"
#include "common/memory.h"
#include "settings/log.h"
#include "worker/tasks.h"

#include <stdlib.h>

/* A chunk of recorded calls ends at either of these. */
#define MOST_CALLS ((size_t)4096)
#define MOST_BYTES ((size_t)256 << 10)

/* A loop of jobs gets each warning once. */
static bool is_news(uint64_t warning)
{
    static pl_ids given;
    pl_global_lock(PL_GLOBAL_JOURNALS);
    const bool news = pl_ids_get(&given, warning) == 0;
    pl_ids_set(&given, warning, 1);
    pl_global_unlock(PL_GLOBAL_JOURNALS);
    return news;
}

/* Why the job cannot be journalled, or NULL. */
static const char *obstacle(const pl_job *job, pl_task_name *task)
{
    if ((job->spec.needs & PLAIT_NEED_SHARED_MEMORY) != 0)
        return "its items write to the caller's memory (PLAIT_NEED_SHARED_MEMORY)";
    if (!pl_task_describe(job->spec.fn, task))
        return "its function is not registered with PLAIT_TASK";
    if (job->spec.arg != NULL && job->spec.arg_size == 0)
        return "its `arg` has no `arg_size`";
    return NULL;
}

static void warn_of_obstacle(const pl_job *job, const char *directory, const char *why)
{
    const char *label = job->spec.label;
    const uint64_t which = pl_hash_text((uintptr_t)job->spec.fn, label != NULL ? label : "");
    if (is_news(pl_hash_text(pl_hash_text(which, why), directory)))
        pl_warn("the %s%s%s%s runs without the journal \"%s\", and cannot be resumed: %s",
                job->kind == PL_REDUCE ? "reduction" : pl_kind_name(job->kind),
                label != NULL ? " \"" : "", label != NULL ? label : "", label != NULL ? "\"" : "",
                directory, why);
}

/* The key, for the seed 0, and the salt, for 1. The format fixes how they are made. */
static uint64_t identify(const pl_job *job, const pl_job_record *record, uint64_t seed)
{
    const plait_job *spec = &job->spec;
    const uint64_t numbers[] = {spec->in_size, spec->out_size, job->emits,
                                spec->batch,   record->step,   spec->first_index % record->step,
                                spec->seed,    job->float_mode};
    unsigned char bytes[sizeof numbers];
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        pl_put_le64(bytes + i * sizeof *numbers, numbers[i]);
    /* Another build may come from another directory. */
    const char *slash = strrchr(record->file, '/');
    uint64_t hash = pl_hash_text(pl_hash_text(seed, record->kind), record->task);
    hash = pl_hash_text(hash, slash != NULL ? slash + 1 : record->file);
    return pl_hash(pl_hash(hash, bytes, sizeof bytes), spec->arg, spec->arg_size);
}

static void describe(const pl_job *job, const pl_task_name *task, pl_turn *turn)
{
    /* The automatic calls of a stream differ from run to run, so each item stands alone there. */
    const bool by_item = job->kind == PL_STREAM && job->loose_batch;
    turn->job = (pl_job_record){.step = by_item ? 1 : job->spec.batch,
                                .count = job->kind == PL_STREAM ? UINT64_MAX : job->items.count,
                                .seed = job->spec.seed,
                                .kind = pl_kind_name(job->kind),
                                .task = task->name,
                                .file = task->file,
                                .build = task->build,
                                .label = job->spec.label != NULL ? job->spec.label : ""};
    turn->job.key = identify(job, &turn->job, 0);
    turn->salt = identify(job, &turn->job, 1);
}

/* Of two tasks with one name and file name, neither can be told in another build. */
static bool trusts_any_build(const pl_job *job, const pl_task_name *task)
{
    plait_fn *only = NULL;
    return job->frame.scope->core[PL_SET_ANY_BUILD].integer != 0 &&
           pl_task_find(task->name, task->file, "", true, &only) == PLAIT_OK;
}

static void warn_if_rebuilt(const pl_turn *turn)
{
    pl_journal *journal = turn->journal;
    pthread_mutex_lock(&journal->mutex);
    const bool rebuilt = pl_index_rebuilt(&journal->index, &turn->job);
    pthread_mutex_unlock(&journal->mutex);
    if (rebuilt && is_news(pl_hash_text(pl_hash_text(pl_origin_of(&turn->job), turn->job.task),
                                        journal->path)))
        pl_warn(
            "the program was rebuilt: the journal \"%s\" has task \"%s\" from another build, so "
            "its items run afresh; any_build=true vouches for the new build",
            journal->path, turn->job.task);
}

bool pl_resume_open(pl_job *job, unsigned most)
{
    const char *directory = job->frame.scope->core[PL_SET_JOURNAL].text;
    pl_task_name found;
    const char *why = obstacle(job, &found);
    if (why != NULL) {
        warn_of_obstacle(job, directory, why);
        return true;
    }
    const size_t size = sizeof(pl_job_journal) + most * sizeof(pl_pen);
    pl_job_journal *ours = pl_malloc_aligned(size + sizeof found);
    if (ours == NULL)
        return pl_job_check(job, pl_fail_memory());
    const pl_task_name *task = memcpy((char *)ours + size, &found, sizeof found);
    *ours = (pl_job_journal){.deliveries = {.turn = &ours->turn, .kind = PL_JOURNAL_DELIVERED},
                             .pen_count = most};
    for (unsigned i = 0; i < most; i++)
        ours->pens[i] = (pl_pen){.turn = &ours->turn, .kind = PL_JOURNAL_RESULTS};
    describe(job, task, &ours->turn);
    if (!pl_job_check(job, pl_journal_open(&ours->turn.journal, directory))) {
        free(ours);
        return false;
    }
    job->journal = ours;
    job->sliced = false; /* what is left to run may all lie in one slice */
    const bool any_build = trusts_any_build(job, task);
    if (!any_build)
        warn_if_rebuilt(&ours->turn);
    ours->recall = pl_recall_new(&ours->turn, any_build);
    return ours->recall != NULL || pl_job_check(job, pl_fail_memory());
}

void pl_resume_close(pl_job *job)
{
    pl_job_journal *ours = job->journal;
    if (ours->recalled > 0)
        pl_log(PLAIT_LOG_INFO, "%zu items of task \"%s\" came from the journal \"%s\"",
               ours->recalled, ours->turn.job.task, ours->turn.journal->path);
    for (unsigned i = 0; i < ours->pen_count; i++)
        pl_buffer_free(&ours->pens[i].record);
    pl_buffer_free(&ours->deliveries.record);
    pl_recall_free(ours->recall);
    pl_journal_release(ours->turn.journal);
    free(ours);
    job->journal = NULL;
}

static bool add_result(const pl_job *job, pl_recalled found, size_t count, pl_buffer *results)
{
    plait_bytes result;
    if (!pl_recall_result(job->journal->recall, found, &result))
        return false;
    if (job->emits)
        pl_buffer_add_u64(results, result.size);
    else if (result.size != (job->kind == PL_REDUCE ? 1 : count) * job->spec.out_size)
        return false;
    pl_buffer_add(results, result.data, result.size);
    return true;
}

/* Whether every unit of the call is recorded. With `results`, they are added to that. */
static bool look_up(const pl_job *job, const pl_block *block, size_t call, pl_buffer *results)
{
    const pl_job_journal *ours = job->journal;
    const size_t end = pl_items_before(job, block, call + 1);
    bool whole = true;
    for (size_t at = pl_items_before(job, block, call), count = 0; at < end; at += count) {
        count = pl_min((size_t)ours->turn.job.step, end - at);
        const uint64_t digest =
            pl_turn_digest(&ours->turn, count, pl_input_of(job, block, at, count));
        const pl_recalled found = pl_recall_find(ours->recall, block->index + at, digest);
        whole = whole && found.memory != NULL &&
                (results == NULL || add_result(job, found, count, results));
        if (block->history != NULL && found.delivered)
            memset(block->history + at, PL_ITEM_DELIVERED, count);
    }
    return whole;
}

static size_t index_of(const pl_job *job, const pl_block *block, size_t call)
{
    return block->index + pl_items_before(job, block, call);
}

size_t pl_resume_recorded(pl_job *job, const pl_block *block, size_t from, size_t to,
                          pl_buffer *results)
{
    pl_job_journal *ours = job->journal;
    if (index_of(job, block, from) < ours->looked)
        return 0;
    size_t call = from;
    size_t size = 0;
    for (to = pl_min(to, from + MOST_CALLS);
         call < to && size < MOST_BYTES && look_up(job, block, call, results); call++)
        size = results->size;
    if (!pl_job_check(job, results->failed ? pl_fail_memory() : pl_recall_check(ours->recall)))
        return 0;
    results->size = size;
    ours->looked = index_of(job, block, call);
    ours->recalled += ours->looked - index_of(job, block, from);
    return call - from;
}

size_t pl_resume_missing(pl_job *job, const pl_block *block, size_t from, size_t to)
{
    pl_job_journal *ours = job->journal;
    /* Before anything runs, so that a journal that cannot be written costs no work. */
    pl_job_check(job, pl_turn_begin(&ours->turn));
    const size_t step = (size_t)ours->turn.job.step;
    const size_t seen = pl_divide_up(pl_excess(ours->looked, block->index), job->spec.batch);
    size_t call = pl_min(to, pl_max(from + 1, seen));
    while (call < to) {
        const size_t blank = pl_recall_blank(ours->recall, index_of(job, block, call));
        const size_t calls = step == job->spec.batch ? blank : blank / job->spec.batch;
        if (calls == 0 && look_up(job, block, call, NULL))
            break;
        call += pl_min(pl_max(calls, 1), to - call);
    }
    pl_job_check(job, pl_recall_check(ours->recall));
    ours->looked = pl_max(ours->looked, index_of(job, block, call));
    return call - from;
}

void pl_resume_take(pl_executor *executor, const pl_block *block, size_t from, size_t to,
                    const pl_buffer *results)
{
    const pl_job *job = executor->job;
    const size_t end = pl_items_before(job, block, to);
    for (size_t i = pl_items_before(job, block, from); block->history != NULL && i < end; i++)
        block->history[i] |= PL_ITEM_RECALLED;
    pl_finished calls = {block, from, to, PL_MADE_EARLIER, NULL, {results->data, results->size}};
    if (!job->emits) {
        pl_finish(executor, &calls);
        return;
    }
    for (pl_reader reader = pl_reader_of(calls.results); calls.from < to; calls.from++) {
        calls.to = calls.from + 1;
        calls.results.size = (size_t)pl_read_u64(&reader);
        calls.results.data = pl_read(&reader, calls.results.size);
        pl_finish(executor, &calls);
    }
}

void pl_resume_delivered(pl_job *job, const pl_block *block, size_t call, size_t count)
{
    pl_job_journal *ours = job->journal;
    const size_t before = pl_items_before(job, block, call);
    /* Only a whole unit can be marked. */
    if (ours->turn.job.step > 1 && count < pl_items_before(job, block, call + 1) - before)
        return;
    size_t known = 0;
    while (known < count && (block->history[before + known] & PL_ITEM_DELIVERED) != 0)
        known++;
    if (known < count && pl_job_check(job, pl_turn_begin(&ours->turn)) &&
        pl_job_check(job,
                     pl_finish_units(job, &ours->deliveries, block->index + before, count,
                                     pl_input_of(job, block, before, count), (plait_bytes){0})))
        pl_job_check(job, pl_pen_pace(&ours->deliveries));
}

void pl_resume_drained(pl_job *job)
{
    pl_job_check(job, pl_pen_flush(&job->journal->deliveries));
}
