/* The bytes of a journal's files, as docs/journal-format.md describes them. */
#ifndef PL_JOURNAL_FORMAT_H
#define PL_JOURNAL_FORMAT_H

#include "common/buffer.h"

#define PL_JOURNAL_SUFFIX ".journal"
#define PL_JOURNAL_MAGIC "plait-journal "
#define PL_JOURNAL_HEADER PL_JOURNAL_MAGIC "1\n"
#define PL_JOURNAL_HEADER_SIZE (sizeof PL_JOURNAL_HEADER - 1)

/* What comes before each record's body. */
#define PL_HEAD_SIZE ((size_t)24)
/* No record has units of two groups. */
#define PL_GROUP_UNITS 1024U

enum { PL_JOURNAL_JOB = 1, PL_JOURNAL_RESULTS = 2, PL_JOURNAL_DELIVERED = 3 };

typedef struct pl_journal_record {
    uint32_t kind;
    uint64_t offset; /* of its head in its file */
    plait_bytes body;
} pl_journal_record;

/* One run of a job. */
typedef struct pl_job_record {
    uint64_t key;  /* a hash of all that the results depend on, but the build and the items */
    uint64_t step; /* items in a unit */
    uint64_t count;
    uint64_t seed;
    uint64_t time;
    const char *kind, *task, *file, *build, *label;
} pl_job_record;

/* Neighbouring units of a run, with their results or without. */
typedef struct pl_units_record {
    uint64_t job; /* the offset of the run's record */
    uint64_t index;
    uint64_t count;
    pl_reader units;
} pl_units_record;

typedef struct pl_unit {
    uint64_t digest;
    plait_bytes result;
} pl_unit;

void pl_put_le64(void *place, uint64_t number);

/* A record is made in an empty buffer by the first of these, or by the next three. */
void pl_job_record_write(pl_buffer *record, const pl_job_record *job);
void pl_units_begin(pl_buffer *record);
void pl_units_add(pl_buffer *record, uint64_t digest, plait_bytes result);
void pl_units_end(pl_buffer *record, uint32_t kind, const pl_units_record *units);
/* Fills in the head of a record whose body follows it, but for the check of its place. */
void pl_record_seal(pl_buffer *record, uint32_t kind);
/* Completes the head, for that place in a file. */
pl_journal_record pl_record_place(pl_buffer *record, uint64_t offset);

/* Each reader returns false for what is damaged or of another kind. Views point into the body. */

/* Sets the kind and the offset, and `*size` of the body. */
bool pl_head_read(pl_journal_record *record, uint64_t *size, const char *head, uint64_t offset);
bool pl_head_vouches(const char *head, plait_bytes body);
bool pl_job_record_read(pl_job_record *job, const pl_journal_record *record);
bool pl_units_read(pl_units_record *units, const pl_journal_record *record);
bool pl_units_next(pl_units_record *units, pl_unit *unit);

#endif
