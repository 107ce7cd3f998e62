/* A journal as one process has it: an index of all its files, and one more that only this process
 * writes. So runs never share a file, and none is ever repaired. */
#ifndef PL_JOURNAL_DIRECTORY_H
#define PL_JOURNAL_DIRECTORY_H

#include "journal/index.h"

#include <plait/error.h>

#include <pthread.h>
#include <stdatomic.h>

typedef struct pl_journal {
    char *path; /* absolute */
    unsigned stamp;
    _Atomic uint64_t write_due; /* see pl_pen_pace */

    /* Under PL_GLOBAL_JOURNALS. */
    struct pl_journal *next;
    unsigned users;
    bool stale; /* its files have changed in other ways than by growing */
    uint64_t sync_round;

    /* Under the mutex. */
    pthread_mutex_t mutex;
    pl_index index;
    pl_buffer files;
    pl_ids file_ids; /* by path */
    double listed_at;
    uint64_t listed_change; /* the directory's ctime then, or 0 */
    uint32_t own;           /* the id of our file, or 0 before the first record */
    int fd;
    uint64_t size_limit;

    _Atomic uint64_t end; /* of our file */
    _Atomic uint64_t synced;
    _Atomic int fault; /* an errno value, after which nothing more is written */
} pl_journal;

/* Makes the directory if need be, and reads what is new in it. pl_journal_release must follow. */
int pl_journal_open(pl_journal **opened, const char *directory);
void pl_journal_release(pl_journal *journal);

/* Writes a sealed record, which survives this process from then on, and sets `*offset`. */
int pl_journal_append(pl_journal *journal, pl_buffer *record, uint64_t *offset);

/* With the mutex held. The path lasts as long as the journal. */
const char *pl_journal_path_of(const pl_journal *journal, uint32_t file_id);

#endif
