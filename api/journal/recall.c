#include "journal/recall.h"

#include "base/error.h"
#include "journal/scan.h"

#include <stdlib.h>

/* A group with up to FEW_SPANS spans is read whole. Of a larger one, only the newest few are. */
#define FEW_SPANS 32U
#define NEIGHBOURS 4U
/* Larger results stay in their file until they are wanted. */
#define SMALL_RESULT ((size_t)256)

typedef struct pl_memory {
    uint64_t digest;
    uint64_t place; /* in `results` if it is small, else in its file */
    uint64_t size;
    uint32_t file;
    uint32_t next; /* of the same unit */
    bool is_result;
    bool is_foreign; /* from another build */
} pl_memory;

struct pl_recall {
    const pl_turn *turn;
    uint64_t origin;
    bool any_build;
    int code;
    pl_scan scan;
    uint32_t file; /* that `scan` has open */
    const char *path;
    bool has_records;

    uint64_t first; /* the index of the first item of the group */
    bool loaded;
    bool partial; /* the group has spans that only anchors lead to */
    pl_ids read;  /* its spans that have been read */
    pl_buffer memories;
    pl_buffer results;
    uint32_t units[PL_GROUP_UNITS]; /* ids of memories */
};

pl_recall *pl_recall_new(const pl_turn *turn, bool any_build)
{
    pl_recall *recall = calloc(1, sizeof *recall);
    if (recall != NULL) {
        recall->turn = turn;
        recall->origin = pl_origin_of(&turn->job);
        recall->any_build = any_build;
        recall->scan.fd = -1;
    }
    return recall;
}

int pl_recall_check(const pl_recall *recall)
{
    return recall->code;
}

void pl_recall_free(pl_recall *recall)
{
    if (recall == NULL)
        return;
    pl_scan_close(&recall->scan);
    pl_ids_free(&recall->read);
    pl_buffer_free(&recall->memories);
    pl_buffer_free(&recall->results);
    free(recall);
}

static void check(pl_recall *recall, int code)
{
    recall->code = recall->code != PLAIT_OK ? recall->code : code;
}

/* Readies the scan for those bytes of a file. With the journal's mutex held. */
static bool seek(pl_recall *recall, uint32_t file, uint64_t from, uint64_t to)
{
    if (recall->code == PLAIT_OK && file != recall->file) {
        struct stat status;
        recall->file = file;
        recall->path = pl_journal_path_of(recall->turn->journal, file);
        pl_scan_close(&recall->scan);
        check(recall, pl_scan_open(&recall->scan, recall->path, &status));
        recall->has_records = recall->scan.end > 0;
    }
    recall->scan.at = from;
    recall->scan.end = to;
    return recall->code == PLAIT_OK && recall->has_records;
}

static void add_units(pl_recall *recall, const pl_span *span, const pl_journal_record *record,
                      pl_units_record *units)
{
    uint64_t place = (units->index - recall->first) / recall->turn->job.step;
    for (pl_unit unit; place < PL_GROUP_UNITS && pl_units_next(units, &unit); place++) {
        const bool small = unit.result.size <= SMALL_RESULT;
        const ptrdiff_t within = (const char *)unit.result.data - (const char *)record->body.data;
        const pl_memory memory = {.digest = unit.digest,
                                  .place = small ? recall->results.size
                                                 : record->offset + PL_HEAD_SIZE + (uint64_t)within,
                                  .size = unit.result.size,
                                  .file = span->file,
                                  .next = recall->units[place],
                                  .is_result = record->kind == PL_JOURNAL_RESULTS,
                                  .is_foreign = span->origin != recall->origin};
        pl_buffer_add(&recall->memories, &memory, sizeof memory);
        pl_buffer_add(&recall->results, unit.result.data, small ? unit.result.size : 0);
        if (recall->memories.failed || recall->results.failed) {
            check(recall, pl_fail_memory());
            return;
        }
        recall->units[place] = (uint32_t)(recall->memories.size / sizeof memory);
    }
}

/* The functions named read_ need the journal's mutex. This one lets go of it while
 * it reads, so that other jobs can write. */
static void read_span(pl_recall *recall, uint32_t id)
{
    pl_journal *journal = recall->turn->journal;
    const pl_span span = *pl_index_span(&journal->index, id);
    if ((span.origin != recall->origin && !recall->any_build) ||
        (span.file == journal->own && span.job == recall->turn->offset) ||
        pl_ids_get(&recall->read, PL_ID_KEY(id)) != 0 ||
        !seek(recall, span.file, span.from, span.to))
        return;
    pthread_mutex_unlock(&journal->mutex);
    pl_ids_set(&recall->read, PL_ID_KEY(id), id);
    pl_units_record units;
    for (pl_journal_record record; pl_scan_next(&recall->scan, &record);)
        if (pl_units_read(&units, &record) && units.job == span.job && units.index >= recall->first)
            add_units(recall, &span, &record, &units);
    check(recall, pl_scan_check(&recall->scan, recall->path));
    pthread_mutex_lock(&journal->mutex);
}

static bool are_many(const pl_index *index, uint32_t id)
{
    for (unsigned count = 0; id != 0 && count < FEW_SPANS; count++)
        id = pl_index_span(index, id)->older;
    return id != 0;
}

/* Reads spans from `id` back. With anchors in use, those that have only anchors can wait. */
static void read_spans(pl_recall *recall, uint32_t id)
{
    const pl_index *index = &recall->turn->journal->index;
    for (unsigned left = are_many(index, id) ? NEIGHBOURS : FEW_SPANS; id != 0 && left > 0;
         id = pl_index_span(index, id)->older, left--)
        if (!recall->partial || pl_index_span(index, id)->units > PL_ANCHORS)
            read_span(recall, id);
}

static void read_group(pl_recall *recall, uint64_t group)
{
    const pl_index *index = &recall->turn->journal->index;
    const uint32_t newest = pl_index_newest(index, recall->turn->job.key, group);
    recall->partial = are_many(index, newest);
    read_spans(recall, newest);
}

/* An anchor's span lacks what its run took from older ones, so those are read as that run did. */
static void read_anchored(pl_recall *recall, uint64_t unit, uint64_t digest)
{
    const pl_index *index = &recall->turn->journal->index;
    const uint64_t key = recall->turn->job.key;
    uint32_t id = 0;
    for (unsigned nth = 0; (id = pl_index_anchored(index, key, unit, digest, nth)) != 0; nth++) {
        read_span(recall, id);
        read_spans(recall, pl_index_span(index, id)->older);
    }
}

/* Makes sure of the unit's group, and returns the unit's number. */
static uint64_t turn_to(pl_recall *recall, size_t index)
{
    const uint64_t step = recall->turn->job.step;
    const uint64_t unit = index / step;
    const uint64_t first = index - unit % PL_GROUP_UNITS * step;
    if (recall->loaded && first == recall->first)
        return unit;
    if (recall->memories.size > 0)
        memset(recall->units, 0, sizeof recall->units);
    recall->memories.size = recall->results.size = 0;
    pl_ids_free(&recall->read);
    recall->first = first;
    recall->loaded = true;
    pthread_mutex_lock(&recall->turn->journal->mutex);
    read_group(recall, unit / PL_GROUP_UNITS);
    pthread_mutex_unlock(&recall->turn->journal->mutex);
    return unit;
}

size_t pl_recall_blank(pl_recall *recall, size_t index)
{
    const uint64_t unit = turn_to(recall, index);
    return recall->memories.size > 0 || recall->partial ? 0
                                                        : PL_GROUP_UNITS - unit % PL_GROUP_UNITS;
}

pl_recalled pl_recall_find(pl_recall *recall, size_t index, uint64_t digest)
{
    const uint64_t unit = turn_to(recall, index);
    if (recall->partial) {
        pthread_mutex_lock(&recall->turn->journal->mutex);
        read_anchored(recall, unit, digest);
        pthread_mutex_unlock(&recall->turn->journal->mutex);
    }
    pl_recalled found = {0};
    const pl_memory *memories = (const pl_memory *)(const void *)recall->memories.data;
    for (uint32_t id = recall->code == PLAIT_OK ? recall->units[unit % PL_GROUP_UNITS] : 0; id != 0;
         id = memories[id - 1].next) {
        const pl_memory *memory = &memories[id - 1];
        if (memory->digest != digest)
            continue;
        /* Spans are read from the newest back, so of other builds' results the newest wins. */
        if (!memory->is_result)
            found.delivered = true;
        else if (found.memory == NULL || found.memory->is_foreign)
            found.memory = memory;
    }
    return found;
}

bool pl_recall_result(pl_recall *recall, pl_recalled found, plait_bytes *result)
{
    const pl_memory *memory = found.memory;
    result->size = (size_t)memory->size;
    if (memory->size <= SMALL_RESULT) {
        result->data = recall->results.data + memory->place;
        return true;
    }
    pthread_mutex_lock(&recall->turn->journal->mutex);
    const bool open = seek(recall, memory->file, memory->place, memory->place + memory->size);
    pthread_mutex_unlock(&recall->turn->journal->mutex);
    result->data = open ? pl_scan_bytes(&recall->scan, memory->place, memory->size) : NULL;
    if (open)
        check(recall, pl_scan_check(&recall->scan, recall->path));
    return result->data != NULL;
}
