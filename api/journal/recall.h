/* Finds what earlier runs of a job have recorded. It holds one group of units at a time, so ask for
 * them in rising order. */
#ifndef PL_JOURNAL_RECALL_H
#define PL_JOURNAL_RECALL_H

#include "journal/turn.h"

typedef struct pl_recall pl_recall;

typedef struct pl_recalled {
    const struct pl_memory *memory; /* NULL if the unit has no result; lasts until the next find */
    bool delivered;
} pl_recalled;

/* With `any_build`, results of other builds count too. NULL without memory. */
pl_recall *pl_recall_new(const pl_turn *turn, bool any_build);
/* Returns the first error that it met; after one, nothing is found. */
int pl_recall_check(const pl_recall *recall);
void pl_recall_free(pl_recall *recall);

/* How many units, from the one at `index`, surely have no result: 0, or the rest of its group. */
size_t pl_recall_blank(pl_recall *recall, size_t index);
pl_recalled pl_recall_find(pl_recall *recall, size_t index, uint64_t digest);
/* False if the file has lost it since. The bytes last until the next call of any of these. */
bool pl_recall_result(pl_recall *recall, pl_recalled found, plait_bytes *result);

#endif
