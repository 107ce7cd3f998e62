/* The pipes that are a worker's standard output and error, in a job whose output is captured. Its
 * parent reads them, so nothing is lost when it dies. Files would not do: a program that opens
 * /dev/stderr would truncate them. */
#ifndef PL_TAP_H
#define PL_TAP_H

#include <plait/base.h>

#include <poll.h>
#include <stdbool.h>

#define PL_TAP_FDS 2U

/* Starts zeroed. */
typedef struct pl_tap {
    char *buffer; /* NULL while it is closed */
    int ours[PL_TAP_FDS];
    int theirs[PL_TAP_FDS];
    uint64_t ticket; /* whose text was read last */
} pl_tap;

/* Takes text as the transport host's `printed` does. It is of no chunk if `ticket` is 0. */
typedef int pl_printed_fn(void *context, uint64_t ticket, int fd, bool first, plait_bytes text);

/* False with errno set on failure. */
bool pl_tap_open(pl_tap *tap);
/* These do nothing while it is closed. The first is for a forked worker, and the second for the
 * parent of any. */
void pl_tap_attach(pl_tap *tap);
void pl_tap_hand_over(pl_tap *tap);
void pl_tap_close(pl_tap *tap);

void pl_tap_watch(const pl_tap *tap, struct pollfd fds[PL_TAP_FDS]);
/* Reads what the pipes hold. */
int pl_tap_relay(pl_tap *tap, uint64_t ticket, pl_printed_fn *printed, void *context);

#endif
