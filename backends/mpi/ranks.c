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

int mpi_ranks_start(void)
{
    peers = calloc((size_t)mpi_world.size, sizeof *peers);
    return peers != NULL ? PLAIT_OK : PLAIT_ENOMEM;
}

int mpi_ranks_take(mpi_message *message)
{
    for (;;) {
        const int code = mpi_wire_take(message, false);
        const uint32_t kind = message->header.kind;
        if (code != PLAIT_OK || message->rank < 0 || kind == MESSAGE_REPLY || kind == MESSAGE_FAULT)
            return code;
        if (kind == MESSAGE_READY) {
            peers[message->rank].ready = true;
        } else if (kind == MESSAGE_BYE) {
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

int mpi_ranks_check(int *waited)
{
    if (away[0] != '\0')
        return mpi_host->fail(PLAIT_EBACKEND, "%s", away);
    while (first_unready < mpi_world.size && peers[first_unready].ready)
        first_unready++;
    *waited = first_unready < mpi_world.size ? first_unready : 0;
    return PLAIT_OK;
}

/* Ties go to low ranks, which are the likeliest to be awake and to hold the arg. */
void mpi_ranks_lend(int *chosen, unsigned count)
{
    unsigned found = 0;
    for (unsigned jobs = 0; found < count; jobs++)
        for (int rank = 1; rank < mpi_world.size && found < count; rank++)
            if (peers[rank].jobs == jobs)
                chosen[found++] = rank;
    for (unsigned i = 0; i < count; i++)
        peers[chosen[i]].jobs++;
}

void mpi_ranks_return(const int *chosen, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        peers[chosen[i]].jobs--;
}

bool mpi_ranks_stop(void)
{
    double active = mpi_host->now();
    const double deadline = active + mpi_world.timeout;
    for (int rank = 1; rank < mpi_world.size; rank++)
        if (mpi_wire_tell(rank, (mpi_header){.kind = MESSAGE_STOP}, NULL) != PLAIT_OK)
            return false;
    while (stopped < mpi_world.size - 1 || mpi_wire_sending()) {
        mpi_message message;
        if (mpi_wire_push(&active) != PLAIT_OK || mpi_ranks_take(&message) != PLAIT_OK)
            return false;
        free(message.data);
        if (mpi_host->now() > deadline)
            break;
        if (message.rank < 0)
            mpi_wire_sleep(mpi_wire_nap(active, false));
    }
    for (int rank = 1; rank < mpi_world.size; rank++) {
        if (!peers[rank].stopped) {
            mpi_world_break(PLAIT_ETIMEOUT, "rank %d did not stop within %g s (mpi.timeout)", rank,
                            mpi_world.timeout);
            mpi_host->log(PLAIT_LOG_ERROR, "%s", mpi_host->last_error()->message);
            return false;
        }
    }
    return true;
}
