/* Rank 0 keeps a copy of each cached arg: comparing with it is exact, and faster than a hash. */
#include "module.h"

#include <stdlib.h>
#include <string.h>

#define SMALLEST ((size_t)16 << 10)
#define MOST 16

struct mpi_arg {
    mpi_arg *next; /* less recently used */
    uint64_t name;
    size_t users; /* jobs, and messages on their way */
    size_t size;
    void *data;
    bool doubtful; /* a rank may have had no memory for it, so later jobs send it afresh */
    bool sent[];   /* by rank */
};

static mpi_arg *cached;
static uint64_t last_name;

static void forget(mpi_arg *arg)
{
    for (int rank = 1; rank < mpi_world.size; rank++)
        if (arg->sent[rank])
            mpi_wire_tell(rank, (mpi_header){.kind = MESSAGE_FORGET, .value = arg->name}, NULL);
    free(arg->data);
    free(arg);
}

static bool make_room(size_t size, size_t capacity)
{
    for (;;) {
        mpi_arg **oldest = NULL;
        size_t total = size;
        size_t count = 0;
        for (mpi_arg **at = &cached; *at != NULL; at = &(*at)->next) {
            total += (*at)->size;
            count++;
            if ((*at)->users == 0)
                oldest = at;
        }
        if (total <= capacity && count < MOST)
            return true;
        if (oldest == NULL)
            return false;
        mpi_arg *arg = *oldest;
        *oldest = arg->next;
        forget(arg);
    }
}

static mpi_arg *unlist(plait_bytes bytes)
{
    for (mpi_arg **at = &cached; *at != NULL; at = &(*at)->next) {
        mpi_arg *arg = *at;
        if (!arg->doubtful && arg->size == bytes.size &&
            memcmp(arg->data, bytes.data, bytes.size) == 0) {
            *at = arg->next;
            return arg;
        }
    }
    return NULL;
}

static mpi_arg *copy(plait_bytes bytes)
{
    mpi_arg *arg = calloc(1, sizeof *arg + (size_t)mpi_world.size * sizeof(bool));
    void *data = malloc(bytes.size);
    if (arg == NULL || data == NULL) {
        free(arg);
        free(data);
        return NULL;
    }
    arg->name = ++last_name;
    arg->size = bytes.size;
    arg->data = memcpy(data, bytes.data, bytes.size);
    return arg;
}

mpi_arg *mpi_arg_use(plait_bytes bytes, size_t capacity)
{
    if (bytes.size < SMALLEST || bytes.size > capacity)
        return NULL;
    mpi_arg *arg = unlist(bytes);
    if (arg == NULL && make_room(bytes.size, capacity))
        arg = copy(bytes);
    if (arg != NULL) {
        arg->users++;
        arg->next = cached;
        cached = arg;
    }
    return arg;
}

int mpi_arg_send(mpi_arg *arg, int rank, uint64_t *name)
{
    *name = arg->name;
    if (arg->sent[rank])
        return PLAIT_OK;
    const int code =
        mpi_wire_post(rank, (mpi_header){.kind = MESSAGE_ARG, .value = arg->name},
                      (plait_bytes){arg->data, arg->size}, (plait_bytes){0}, &arg->users);
    arg->sent[rank] = code == PLAIT_OK;
    return code;
}

void mpi_arg_done(mpi_arg *arg, bool doubtful)
{
    if (arg == NULL)
        return;
    arg->users--;
    arg->doubtful |= doubtful;
}
