#include "journal/index.h"

/* The most bytes of other records that a span steps over at once. */
#define WIDEST_GAP ((uint64_t)16 << 10)

/* What the table's keys are made of, after one of these. */
enum {
    RUN,    /* file, offset */
    TASK,   /* name */
    BUILD,  /* name and build */
    OPEN,   /* run, group: the span that grows */
    NEWEST, /* key, group */
    ANCHOR  /* key, unit, digest, nth */
};

typedef struct run {
    uint64_t key;
    uint64_t origin;
    uint64_t step;
} run;

uint64_t pl_origin_of(const pl_job_record *job)
{
    return pl_hash_text(pl_hash_text(0, job->file), job->build);
}

static uint64_t build_key(const pl_job_record *job)
{
    return pl_hash_text(pl_hash_text(BUILD, job->task), job->build);
}

bool pl_index_rebuilt(const pl_index *index, const pl_job_record *job)
{
    return pl_ids_get(&index->ids, pl_hash_text(TASK, job->task)) != 0 &&
           pl_ids_get(&index->ids, build_key(job)) == 0;
}

uint32_t pl_index_newest(const pl_index *index, uint64_t key, uint64_t group)
{
    return pl_ids_get(&index->ids, PL_ID_KEY(NEWEST, key, group));
}

uint32_t pl_index_anchored(const pl_index *index, uint64_t key, uint64_t unit, uint64_t digest,
                           unsigned nth)
{
    return pl_ids_get(&index->ids, PL_ID_KEY(ANCHOR, key, unit, digest, nth));
}

static pl_span *span_at(const pl_index *index, uint32_t id)
{
    return (pl_span *)(void *)index->spans.data + (id - 1);
}

const pl_span *pl_index_span(const pl_index *index, uint32_t id)
{
    return span_at(index, id);
}

/* Returns the new element's id, or 0. */
static uint32_t push(pl_buffer *array, const void *element, size_t size)
{
    array->failed = array->failed || array->size / size == UINT32_MAX;
    pl_buffer_add(array, element, size);
    return array->failed ? 0 : (uint32_t)(array->size / size);
}

static void add_run(pl_index *index, uint32_t file, uint64_t offset, const pl_job_record *job)
{
    const uint32_t id =
        push(&index->runs, &(run){job->key, pl_origin_of(job), job->step}, sizeof(run));
    if (id == 0)
        return;
    pl_ids_set(&index->ids, PL_ID_KEY(RUN, file, offset), id);
    pl_ids_set(&index->ids, pl_hash_text(TASK, job->task), id);
    pl_ids_set(&index->ids, build_key(job), id);
}

static void add_anchor(pl_index *index, uint64_t key, uint64_t unit, uint64_t digest, uint32_t id)
{
    unsigned nth = 0;
    for (uint32_t known; (known = pl_index_anchored(index, key, unit, digest, nth)) != 0; nth++)
        if (known == id)
            return;
    pl_ids_set(&index->ids, PL_ID_KEY(ANCHOR, key, unit, digest, nth), id);
}

static void add_units(pl_index *index, uint32_t file, const pl_journal_record *record,
                      pl_units_record *units)
{
    const uint32_t run_id = pl_ids_get(&index->ids, PL_ID_KEY(RUN, file, units->job));
    if (run_id == 0)
        return;
    const run *owner = (const run *)(const void *)index->runs.data + (run_id - 1);
    uint64_t number = units->index / owner->step;
    const uint64_t group = number / PL_GROUP_UNITS;

    uint32_t id = pl_ids_get(&index->ids, PL_ID_KEY(OPEN, run_id, group));
    if (id == 0 || record->offset - span_at(index, id)->to > WIDEST_GAP) {
        const pl_span fresh = {.from = record->offset,
                               .job = units->job,
                               .origin = owner->origin,
                               .file = file,
                               .older = pl_index_newest(index, owner->key, group),
                               .lowest = PL_GROUP_UNITS};
        if ((id = push(&index->spans, &fresh, sizeof fresh)) == 0)
            return;
        pl_ids_set(&index->ids, PL_ID_KEY(OPEN, run_id, group), id);
        pl_ids_set(&index->ids, PL_ID_KEY(NEWEST, owner->key, group), id);
    }
    pl_span *span = span_at(index, id);
    span->to = record->offset + PL_HEAD_SIZE + record->body.size;
    for (pl_unit unit; pl_units_next(units, &unit); number++) {
        const uint32_t place = (uint32_t)(number % PL_GROUP_UNITS);
        const bool lowest = place < span->lowest;
        span->units += span->units <= PL_ANCHORS;
        if (span->units > PL_ANCHORS && !lowest)
            break;
        span->lowest = lowest ? place : span->lowest;
        add_anchor(index, owner->key, number, unit.digest, id);
    }
}

bool pl_index_add(pl_index *index, uint32_t file, const pl_journal_record *record)
{
    pl_job_record job;
    pl_units_record units;
    if (pl_job_record_read(&job, record))
        add_run(index, file, record->offset, &job);
    else if (pl_units_read(&units, record))
        add_units(index, file, record, &units);
    return !index->runs.failed && !index->spans.failed && !index->ids.failed;
}

void pl_index_free(pl_index *index)
{
    pl_buffer_free(&index->runs);
    pl_buffer_free(&index->spans);
    pl_ids_free(&index->ids);
}
