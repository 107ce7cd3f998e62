/* A job with a journal: which of its calls need not run. The dealer cuts those into chunks of their
 * own, which carry their results. What does run is recorded in job/finish.c. */
#ifndef PL_RESUME_H
#define PL_RESUME_H

#include "job/finish.h"

/* What a stream's block knows of each item. */
enum { PL_ITEM_RECALLED = 0x1, PL_ITEM_DELIVERED = 0x2 };

/* A job inside an item is part of that item. */
static inline bool pl_resume_wanted(const pl_job *job)
{
    return job->frame.scope->core[PL_SET_JOURNAL].text[0] != '\0' && job->frame.parent == NULL;
}

/* Sets `job->journal`, or warns that the job cannot have one. False if the job is broken. */
bool pl_resume_open(pl_job *job, unsigned most);
void pl_resume_close(pl_job *job);

/* Calls from `from` on, and not past `to`: how many in a row are recorded. Their results are added
 * to `results`. */
size_t pl_resume_recorded(pl_job *job, const pl_block *block, size_t from, size_t to,
                          pl_buffer *results);
/* For a call that is not recorded: how many in a row must run, which is at least one. */
size_t pl_resume_missing(pl_job *job, const pl_block *block, size_t from, size_t to);
/* Finishes recorded calls, on any thread. */
void pl_resume_take(pl_executor *executor, const pl_block *block, size_t from, size_t to,
                    const pl_buffer *results);

/* The sink has taken the first `count` items of a call that passed; it gets no more for now. */
void pl_resume_delivered(pl_job *job, const pl_block *block, size_t call, size_t count);
void pl_resume_drained(pl_job *job);

#endif
