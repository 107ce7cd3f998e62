/* Where a journal's records are, in memory that does not grow with each item.
 *
 * A span is a stretch of a file that holds one run's units of one group. A group mostly has a few
 * spans, and a job reads them all. But a loop of jobs that differ in their input alone leaves
 * thousands. So a span can also be found by the digest of an anchor: one of its first few units, or
 * its lowest. */
#ifndef PL_JOURNAL_INDEX_H
#define PL_JOURNAL_INDEX_H

#include "journal/format.h"
#include "journal/ids.h"

#define PL_ANCHORS 4U

/* Starts zeroed. */
typedef struct pl_index {
    pl_buffer runs;
    pl_buffer spans;
    pl_ids ids;
} pl_index;

typedef struct pl_span {
    uint64_t from;
    uint64_t to;
    uint64_t job;    /* the offset of its run's record */
    uint64_t origin; /* see pl_origin_of */
    uint32_t file;
    uint32_t older;  /* the span before it, of the same key and group, or 0 */
    uint32_t units;  /* counted up to one more than PL_ANCHORS */
    uint32_t lowest; /* within the group */
} pl_span;

/* Tells a task from those of its name in other builds and source files. */
uint64_t pl_origin_of(const pl_job_record *job);

/* False without memory. `file` is any number that stands for the record's file. */
bool pl_index_add(pl_index *index, uint32_t file, const pl_journal_record *record);
void pl_index_free(pl_index *index);

/* Whether the task has run in other builds, and never in this one. */
bool pl_index_rebuilt(const pl_index *index, const pl_job_record *job);

/* These give the id of a span, or 0. A unit may be the anchor of several, which `nth` counts. */
uint32_t pl_index_newest(const pl_index *index, uint64_t key, uint64_t group);
uint32_t pl_index_anchored(const pl_index *index, uint64_t key, uint64_t unit, uint64_t digest,
                           unsigned nth);
const pl_span *pl_index_span(const pl_index *index, uint32_t id);

#endif
