/* Reading what a journal holds. Include <plait.h>.
 *
 * Jobs need no call to use a journal: the `journal` setting turns it on. */
#ifndef PLAIT_JOURNAL_H
#define PLAIT_JOURNAL_H

#include <plait/base.h>

PLAIT_BEGIN_DECLS

/* The runs of one task, in one build, with one `arg` and seed. Only the library makes these. */
typedef struct plait_journal_job {
    uint64_t id;
    const char *kind; /* "map", "reduce" or "stream" */
    const char *task;
    const char *file;
    const char *build;
    uint64_t seed;
    uint64_t runs;      /* that had anything to record */
    uint64_t recorded;  /* items, in all of the runs */
    uint64_t delivered; /* items that a stream's sink has had */
    uint64_t bytes;
    /* Of the latest run. */
    const char *label; /* may be NULL */
    uint64_t count;    /* UINT64_MAX for a stream */
    int64_t time;      /* when it began, in seconds since 1970 */
} plait_journal_job;

typedef void plait_journal_fn(const plait_journal_job *job, void *context);

/* Reads the journal in `directory`, and changes nothing. Then calls `each` for every job, in the
 * order in which they first ran; the struct lasts until it returns. Sets `*damaged`, unless that is
 * NULL, to the number of bytes that are torn or damaged. A newer format is PLAIT_EUNSUPPORTED. */
PLAIT_API int plait_journal_list(const char *directory, plait_journal_fn *each, void *context,
                                 uint64_t *damaged);

PLAIT_END_DECLS

#endif
