/* The one place where a dealer sleeps. */
#include "deal/dealer.h"

#include "base/cancel.h"
#include "base/error.h"
#include "common/clock.h"
#include "common/fd.h"
#include "deal/stream.h"

#include <errno.h>

static void listen_to(pl_buffer *fds, int fd)
{
    pl_buffer_add(fds, &(struct pollfd){.fd = fd, .events = POLLIN}, sizeof(struct pollfd));
}

int pl_dealer_poll(plait_session *session, struct pollfd *fds, size_t count, double timeout)
{
    pl_dealer *dealer = (pl_dealer *)session;
    pl_job *job = dealer->shared.job;
    if (!dealer->open && pl_job_stopped(job)) {
        pl_fail(PLAIT_ECANCELLED, "the job was cancelled");
        return -1;
    }
    pl_buffer *all = &dealer->fds;
    all->size = 0;
    pl_buffer_add(all, fds, count * sizeof *fds);
    double ask_in = PLAIT_FOREVER;
    listen_to(all, dealer->stream != NULL ? pl_stream_awaits(dealer->stream, &ask_in) : -1);
    for (plait_cancel *token = job->spec.cancel; token != NULL; token = token->parent) {
        int fd = -1;
        if (pl_cancel_fd(token, &fd) != PLAIT_OK)
            return -1;
        listen_to(all, fd);
    }
    if (all->failed) {
        pl_fail_memory();
        return -1;
    }

    struct pollfd *polled = (struct pollfd *)(void *)all->data;
    timeout = pl_sooner(timeout, pl_sooner(dealer->wake_in, ask_in));
    if (pl_poll(polled, all->size / sizeof *polled, !dealer->active && timeout > 0 ? timeout : 0) <
        0) {
        pl_fail_errno(errno, "cannot wait for workers");
        return -1;
    }
    if (dealer->stream != NULL)
        pl_stream_woke(dealer->stream, polled[count].revents);
    int ready = 0;
    for (size_t i = 0; i < count; i++) {
        fds[i].revents = polled[i].revents;
        ready += fds[i].revents != 0;
    }
    return ready;
}
