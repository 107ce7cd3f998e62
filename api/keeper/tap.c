#include "keeper/tap.h"

#include "common/fd.h"

#include <plait/error.h>

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define PIECE ((size_t)64 << 10)
/* Enough for the largest pipe, and a bound where a program goes on writing. */
#define MOST_PIECES 16U

bool pl_tap_open(pl_tap *tap)
{
    *tap = (pl_tap){.buffer = malloc(PIECE), .ours = {-1, -1}, .theirs = {-1, -1}};
    bool opened = tap->buffer != NULL;
    for (unsigned i = 0; opened && i < PL_TAP_FDS; i++) {
        int ends[2];
        if (!pl_pipe(ends, 0)) {
            opened = false;
            break;
        }
        tap->ours[i] = ends[0];
        tap->theirs[i] = ends[1];
        opened = fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0;
    }
    if (!opened)
        pl_tap_close(tap);
    return opened;
}

void pl_tap_attach(pl_tap *tap)
{
    for (unsigned i = 0; tap->buffer != NULL && i < PL_TAP_FDS; i++) {
        dup2(tap->theirs[i], STDOUT_FILENO + (int)i);
        pl_close(&tap->ours[i]);
    }
    pl_tap_hand_over(tap);
}

void pl_tap_hand_over(pl_tap *tap)
{
    for (unsigned i = 0; tap->buffer != NULL && i < PL_TAP_FDS; i++)
        pl_close(&tap->theirs[i]);
}

void pl_tap_close(pl_tap *tap)
{
    pl_tap_hand_over(tap);
    for (unsigned i = 0; tap->buffer != NULL && i < PL_TAP_FDS; i++)
        pl_close(&tap->ours[i]);
    const int number = errno;
    free(tap->buffer);
    errno = number;
    *tap = (pl_tap){0};
}

void pl_tap_watch(const pl_tap *tap, struct pollfd fds[PL_TAP_FDS])
{
    for (unsigned i = 0; i < PL_TAP_FDS; i++)
        fds[i] = (struct pollfd){.fd = tap->buffer != NULL ? tap->ours[i] : -1, .events = POLLIN};
}

int pl_tap_relay(pl_tap *tap, uint64_t ticket, pl_printed_fn *printed, void *context)
{
    for (unsigned i = 0; tap->buffer != NULL && i < PL_TAP_FDS; i++) {
        for (unsigned piece = 0; tap->ours[i] >= 0 && piece < MOST_PIECES; piece++) {
            const ssize_t size = read(tap->ours[i], tap->buffer, PIECE);
            if (size == 0)
                pl_close(&tap->ours[i]);
            if (size <= 0)
                break;
            const bool first = tap->ticket != ticket;
            tap->ticket = ticket;
            const int code = printed(context, ticket, STDOUT_FILENO + (int)i, first,
                                     (plait_bytes){tap->buffer, (size_t)size});
            if (code != PLAIT_OK)
                return code;
            if ((size_t)size < PIECE)
                break;
        }
    }
    return PLAIT_OK;
}
