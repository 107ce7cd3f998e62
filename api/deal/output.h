/* The setting `output`: gathers what each call prints, and prints it whole when its turn comes. A
 * chunk of such a job is one call, so a ticket says whose a text is. */
#ifndef PL_OUTPUT_H
#define PL_OUTPUT_H

#include "deal/dealer.h"
#include "job/finish.h"

typedef struct pl_output pl_output;

/* NULL without memory. The others break the job if they fail. */
pl_output *pl_output_new(pl_dealer *dealer);
/* The chunk is about to be settled. What it printed comes out now, or waits for lower calls. */
void pl_output_complete(pl_output *output, pl_chunk *chunk);
/* Straight after that, for its call if it passed. True if the call is finished later, once its
 * output is out: a journal must not have a call whose output a kill could still lose. */
bool pl_output_defer(pl_output *output, const pl_finished *call, unsigned worker);
/* Prints what has waited long enough. */
void pl_output_release(pl_output *output);
/* The job has ended without a reply to the chunk. */
void pl_output_abandon(pl_output *output, pl_chunk *chunk);
/* Prints what is left, unless a resumed run would print it again. */
void pl_output_free(pl_output *output);

/* Forgets what the chunk has printed, since it is to run again. */
void pl_output_forget(pl_output *output, pl_chunk *chunk);

/* For the transport host table. */
int pl_printed(plait_session *session, uint64_t ticket, int fd, int first, plait_bytes text);

#endif
