/* What rank 0 knows of the other ranks: whether each serves, and how many jobs use it. */
#include "module.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct peer {
    unsigned jobs;
    bool ready;
    bool stopped;
} peer;

static peer *peers; /* by rank */
static int first_unready = 1;
static int stopped;
static char away[512]; /* why some rank will not serve */

int pl_ranks_start(void)
{
    peers = calloc((size_t)pl_world.size, sizeof *peers);
    return peers != NULL ? PLAIT_OK : PLAIT_ENOMEM;
}

int pl_ranks_take(pl_message *message)
{
    for (;;) {
        const int code = pl_wire_take(message, false);
        const uint32_t kind = message->header.kind;
        if (code != PLAIT_OK || message->rank < 0 || kind == PL_REPLY || kind == PL_FAULT)
            return code;
        if (kind == PL_READY) {
            peers[message->rank].ready = true;
        } else if (kind == PL_BYE) {
            peers[message->rank].stopped = true;
            stopped++;
        } else if (away[0] == '\0') {
            snprintf(away, sizeof away, "rank %d %.*s", message->rank,
                     message->data != NULL ? (int)message->header.size : 0,
                     message->data != NULL ? message->data : "");
        }
        free(message->data);
    }
}

int pl_ranks_check(int *waited)
{
    if (away[0] != '\0')
        return pl_host->fail(PLAIT_EBACKEND, "%s", away);
    while (first_unready < pl_world.size && peers[first_unready].ready)
        first_unready++;
    *waited = first_unready < pl_world.size ? first_unready : 0;
    return PLAIT_OK;
}

/* Ties go to low ranks, which are the likeliest to be awake and to hold the arg. */
void pl_ranks_lend(int *chosen, unsigned count)
{
    unsigned found = 0;
    for (unsigned jobs = 0; found < count; jobs++)
        for (int rank = 1; rank < pl_world.size && found < count; rank++)
            if (peers[rank].jobs == jobs)
                chosen[found++] = rank;
    for (unsigned i = 0; i < count; i++)
        peers[chosen[i]].jobs++;
}

void pl_ranks_return(const int *chosen, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        peers[chosen[i]].jobs--;
}

bool pl_ranks_stop(void)
{
    double active = pl_host->now();
    const double deadline = active + pl_world.timeout;
    for (int rank = 1; rank < pl_world.size; rank++)
        if (pl_wire_tell(rank, (pl_header){.kind = PL_STOP}, NULL) != PLAIT_OK)
            return false;
    while (stopped < pl_world.size - 1 || pl_wire_sending()) {
        pl_message message;
        if (pl_wire_push(&active) != PLAIT_OK || pl_ranks_take(&message) != PLAIT_OK)
            return false;
        free(message.data);
        if (pl_host->now() > deadline)
            break;
        if (message.rank < 0)
            pl_wire_sleep(pl_wire_nap(active, false));
    }
    for (int rank = 1; rank < pl_world.size; rank++) {
        if (!peers[rank].stopped) {
            pl_world_break(PLAIT_ETIMEOUT, "rank %d did not stop within %g s (mpi.timeout)", rank,
                           pl_world.timeout);
            pl_host->log(PLAIT_LOG_ERROR, "%s", pl_host->last_error()->message);
            return false;
        }
    }
    return true;
}
