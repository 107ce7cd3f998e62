/* What a helper does between two pieces of work: it spins, watches the board, and sleeps. Each of
 * these ends early when something is put in its mailbox. */
#ifndef PL_IDLE_H
#define PL_IDLE_H

#include "pool/helpers.h"

/* For about as long as a caller takes to start its next job. */
void pl_idle_pause(pl_helper *self, bool from_background);
/* For much longer, if there is a CPU for that. False if mail has come. */
bool pl_idle_spin(pl_helper *self);
void pl_idle_sleep(pl_helper *self);

/* False if enough others watch. Otherwise pl_idle_watch must follow. */
bool pl_idle_begin_watch(void);
/* These give true with a grant, and the helper is then PL_BUSY. One watches until nothing has been
 * posted for a while, and the other makes a single pass. */
bool pl_idle_watch(pl_helper *self, pl_grant *grant);
bool pl_idle_look(pl_helper *self, pl_grant *grant);

/* If mail is coming, starts to fetch pl_own_footprint. */
void pl_idle_fetch(const pl_helper *self);

#endif
