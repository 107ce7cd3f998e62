/* Jobs of every shape, whose items count their runs on the board. */
#ifndef TESTS_JOURNAL_JOBS_H
#define TESTS_JOURNAL_JOBS_H

#include "support/board.h"
#include "support/scratch.h"
#include "support/support.h"

typedef enum shape {
    PLAIN,
    IN_PLACE,
    BATCHED,
    VARYING,
    REDUCTION,
    STREAM,
    BATCHED_STREAM,
    AUTO_STREAM,
    SHAPES
} shape;

typedef struct trial {
    shape shape;
    size_t count;
    size_t first_index;
    uint64_t seed;
    uint64_t arg;
    uint64_t in[MOST_ITEMS];
    size_t pause_every; /* items after which the source of a stream has none ready */
    size_t sink_stops;  /* the sink refuses the item before this one; 0 for none */
    plait_cancel *cancel;

    /* What the latest run gave. */
    uint64_t out[MOST_ITEMS]; /* for results of varying size, their hashes */
    int status[MOST_ITEMS];
    size_t recalled;
    size_t delivered;
    plait_progress progress;
} trial;

/* How items behave, which is no part of a job's identity. Both are indices plus one, or 0. */
extern size_t failing_item, cancelling_item;
extern double item_seconds;
extern bool with_progress;

/* Lasts until the next call. The first opens the board. */
trial *trial_new(shape kind, size_t count);
int trial_run(trial *job);
/* How many items have run since the last time. */
size_t items_run(void);
/* Runs it, checks its results against a run without a journal, and returns items_run. */
size_t trial_check(trial *job);

/* Has this thread's jobs use the journal `name` in the scratch directory. */
void use_journal(const char *name);
/* The path of its newest file. */
const char *journal_file(const char *name);

#endif
