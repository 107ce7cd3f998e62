/* How many workers are forked for a job. One that is over sooner than a second worker could reach
 * it starts on one, and gets the others only if it lasts. */
#ifndef PL_WIDTH_H
#define PL_WIDTH_H

#include <plait/plugin.h>

#include <stdbool.h>

/* Zeroed, it leaves a job all its workers. */
typedef struct pl_width {
    unsigned full;   /* the job's workers, while it is to have only one; else 0 */
    double widen_at; /* 0 until that one has started */
} pl_width;

/* When the session opens. */
void pl_width_begin(pl_width *width, const plait_session *session);
/* With each chunk that is sent. */
void pl_width_apply(const pl_width *width, plait_session *session);
/* Once its workers have started: the seconds until the job is to grow. */
double pl_width_patience(pl_width *width);
/* Before each wait. True if the session now has more workers, for the dealer to use. */
bool pl_width_grow(pl_width *width, plait_session *session);
/* When the session closes. */
void pl_width_learn(const plait_session *session);

#endif
