/* A message is a header and its bytes. Small ones share one MPI message; a large one's bytes follow
 * in segments, since MPI counts in int. Nothing blocks inside MPI, where waiting burns a core. */
#include "module.h"

#include "common/clock.h"
#include "common/futex.h"
#include "common/size.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define VERSION 0x504c5401U  /* "PLT" and 1; it also tells another byte order */
#define SMALL ((size_t)3968) /* with the header, what MPI libraries send without a handshake */
#define SEGMENT ((size_t)4 << 20)

#define SPIN_SECONDS 100e-6
#define SEGMENT_SPIN_SECONDS 5e-3
#define LONGEST_NAP 2e-3
#define LONGEST_SENDING_NAP 100e-6

enum { TAG_MESSAGE, TAG_NOTE, TAG_SEGMENT };

typedef struct envelope {
    mpi_header header;
    char bytes[SMALL];
} envelope;

typedef struct posted {
    struct posted *next;
    size_t *borrowed;
    size_t count;
    size_t done;
    envelope envelope;
    MPI_Request requests[];
} posted;

static posted *outbox;

static int segment_size(size_t size, size_t at)
{
    return (int)pl_min(size - at, SEGMENT);
}

/* Returns how much of the envelope is to be sent. */
static int fill(envelope *to, mpi_header header, plait_bytes first, plait_bytes second)
{
    header.version = VERSION;
    header.split = first.size;
    header.size = first.size + second.size;
    to->header = header;
    if (header.size > SMALL)
        return (int)sizeof header;
    if (first.size > 0)
        memcpy(to->bytes, first.data, first.size);
    if (second.size > 0)
        memcpy(to->bytes + first.size, second.data, second.size);
    return (int)(sizeof header + header.size);
}

static int start_send(posted *message, const void *data, int size, int rank, int tag)
{
    return mpi_world_check(MPI_Isend(data, size, MPI_BYTE, rank, tag, mpi_world.comm,
                                     &message->requests[message->count++]),
                           "MPI_Isend");
}

static int start_segments(posted *message, plait_bytes part, int rank)
{
    int code = PLAIT_OK;
    for (size_t at = 0; at < part.size && code == PLAIT_OK; at += SEGMENT)
        code = start_send(message, (const char *)part.data + at, segment_size(part.size, at), rank,
                          TAG_SEGMENT);
    return code;
}

int mpi_wire_post(int rank, mpi_header header, plait_bytes first, plait_bytes second,
                  size_t *borrowed)
{
    const int tag = header.kind == MESSAGE_NOTE ? TAG_NOTE : TAG_MESSAGE;
    const bool large = first.size + second.size > SMALL;
    const size_t count =
        1 + (large ? pl_divide_up(first.size, SEGMENT) + pl_divide_up(second.size, SEGMENT) : 0);
    posted *message = malloc(sizeof *message + count * sizeof(MPI_Request));
    if (message == NULL && large)
        return mpi_host->fail(PLAIT_ENOMEM, "out of memory for a message to rank %d", rank);
    if (message == NULL) {
        envelope spare;
        const int size = fill(&spare, header, first, second);
        return mpi_world_check(MPI_Send(&spare, size, MPI_BYTE, rank, tag, mpi_world.comm),
                               "MPI_Send");
    }
    message->next = outbox;
    message->borrowed = large ? borrowed : NULL;
    message->count = message->done = 0;
    outbox = message;
    if (message->borrowed != NULL)
        ++*message->borrowed;

    const int size = fill(&message->envelope, header, first, second);
    int code = start_send(message, &message->envelope, size, rank, tag);
    if (code == PLAIT_OK && large)
        code = start_segments(message, first, rank);
    if (code == PLAIT_OK && large)
        code = start_segments(message, second, rank);
    return code;
}

int mpi_wire_tell(int rank, mpi_header header, const char *text)
{
    const plait_bytes line = {text, text != NULL ? strnlen(text, SMALL) : 0};
    return mpi_wire_post(rank, header, line, (plait_bytes){0}, NULL);
}

int mpi_wire_push(double *active)
{
    for (posted **at = &outbox; *at != NULL;) {
        posted *message = *at;
        for (int done = 1; done && message->done < message->count;) {
            const int code = mpi_world_check(
                MPI_Test(&message->requests[message->done], &done, MPI_STATUS_IGNORE), "MPI_Isend");
            if (code != PLAIT_OK)
                return code;
            if (done && message->done++ > 0)
                *active = mpi_host->now();
        }
        if (message->done < message->count) {
            at = &message->next;
            continue;
        }
        if (message->borrowed != NULL)
            --*message->borrowed;
        *at = message->next;
        free(message);
    }
    return PLAIT_OK;
}

bool mpi_wire_sending(void)
{
    return outbox != NULL;
}

static int malformed(int rank)
{
    return mpi_world_break(PLAIT_EBACKEND,
                           "rank %d cannot read a message from rank %d; every rank needs the same "
                           "version of Plait and the same byte order",
                           mpi_world.rank, rank);
}

static int take_segment(char *to, int size, int rank)
{
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    /* The sender has posted this already, so it is worth a longer spin. */
    const double active = mpi_host->now() + SEGMENT_SPIN_SECONDS;
    int code = mpi_world_check(
        MPI_Irecv(to, size, MPI_BYTE, rank, TAG_SEGMENT, mpi_world.comm, &request), "MPI_Irecv");
    for (int done = 0; code == PLAIT_OK;) {
        code = mpi_world_check(MPI_Test(&request, &done, &status), "MPI_Irecv");
        if (code == PLAIT_OK && done) {
            int got = 0;
            MPI_Get_count(&status, MPI_BYTE, &got);
            return got == size ? PLAIT_OK : malformed(rank);
        }
        mpi_wire_sleep(mpi_wire_nap(active, true));
    }
    return code;
}

/* Bytes that we have no memory for are still received, so that the sender can go on. */
static int take_segments(const mpi_message *message, size_t from, size_t to)
{
    static char discarded[SEGMENT];
    int code = PLAIT_OK;
    for (size_t at = from; at < to && code == PLAIT_OK; at += SEGMENT)
        code = take_segment(message->data != NULL ? message->data + at : discarded,
                            segment_size(to, at), message->rank);
    return code;
}

static int take_bytes(mpi_message *message, const envelope *from)
{
    const size_t size = (size_t)from->header.size;
    void *data = NULL;
    if (size > 0 && posix_memalign(&data, 64, size) == 0)
        message->data = data;
    if (size <= SMALL) {
        if (message->data != NULL)
            memcpy(message->data, from->bytes, size);
        return PLAIT_OK;
    }
    int code = take_segments(message, 0, (size_t)from->header.split);
    if (code == PLAIT_OK)
        code = take_segments(message, (size_t)from->header.split, size);
    if (code != PLAIT_OK) {
        free(message->data);
        *message = (mpi_message){.rank = -1};
    }
    return code;
}

int mpi_wire_take(mpi_message *message, bool notes_only)
{
    /* Looking for any tag keeps a note ahead of the CLOSE that follows it. Rank 0 gets no notes,
     * and may see another rank's segments first. */
    const int tag = notes_only ? TAG_NOTE : mpi_world.rank == 0 ? TAG_MESSAGE : MPI_ANY_TAG;
    const int source = mpi_world.rank == 0 ? MPI_ANY_SOURCE : 0;
    MPI_Status status;
    int found = 0;
    int code = PLAIT_OK;
    *message = (mpi_message){.rank = -1};
    /* A probe that finds nothing makes progress, but need not report what that brought in. */
    for (int looks = 0; looks < 2 && !found && code == PLAIT_OK; looks++)
        code =
            mpi_world_check(MPI_Iprobe(source, tag, mpi_world.comm, &found, &status), "MPI_Iprobe");
    if (code != PLAIT_OK || !found)
        return code;

    envelope got;
    int count = 0;
    const int rank = status.MPI_SOURCE;
    MPI_Get_count(&status, MPI_BYTE, &count);
    if (count < (int)sizeof got.header || count > (int)sizeof got || status.MPI_TAG == TAG_SEGMENT)
        return malformed(rank);
    code = mpi_world_check(
        MPI_Recv(&got, count, MPI_BYTE, rank, status.MPI_TAG, mpi_world.comm, MPI_STATUS_IGNORE),
        "MPI_Recv");
    if (code != PLAIT_OK)
        return code;
    const mpi_header *header = &got.header;
    if (header->version != VERSION || header->kind > MESSAGE_BYE || header->split > header->size ||
        header->size > PTRDIFF_MAX || (header->kind >= MESSAGE_READY) != (mpi_world.rank == 0) ||
        (size_t)count != sizeof *header + (header->size <= SMALL ? header->size : 0))
        return malformed(rank);
    message->header = *header;
    message->rank = rank;
    return take_bytes(message, &got);
}

/* A nap is a sixteenth of the wait so far, which bounds both the delay and the share of a core.
 * Some networks move a message only while its sender looks. */
double mpi_wire_nap(double active, bool sending)
{
    const double idle = mpi_host->now() - active;
    const double longest = sending ? LONGEST_SENDING_NAP : LONGEST_NAP;
    if (idle < SPIN_SECONDS)
        return 0;
    return pl_sooner(idle / 16, longest);
}

void mpi_wire_sleep(double seconds)
{
    if (seconds > 0)
        pl_sleep(seconds);
    else
        sched_yield();
}
