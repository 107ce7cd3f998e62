/* The one place where a dealer sleeps. */
#include "deal/dealer.h"

#include "base/cancel.h"
#include "base/error.h"
#include "base/global.h"
#include "common/clock.h"
#include "common/fd.h"

#include <errno.h>

static void listen_to(pl_buffer *fds, int fd)
{
    pl_buffer_add(fds, &(struct pollfd){.fd = fd, .events = POLLIN}, sizeof(struct pollfd));
}

static bool listen_to_tokens(pl_dealer *dealer)
{
    /* A callback may have forked. */
    if (dealer->tokens.stamp != pl_fork_stamp())
        dealer->tokens.count = 0;
    dealer->tokens.stamp = pl_fork_stamp();
    plait_cancel *token = dealer->shared.job->spec.cancel;
    for (unsigned i = 0; token != NULL; token = token->parent, i++) {
        if (i == dealer->tokens.count) {
            if (pl_cancel_listen(token, &dealer->tokens.fds[i]) != PLAIT_OK)
                return false;
            dealer->tokens.count++;
        }
        listen_to(&dealer->fds, dealer->tokens.fds[i]);
    }
    return true;
}

void pl_dealer_stop_polling(pl_dealer *dealer)
{
    plait_cancel *token = dealer->shared.job->spec.cancel;
    for (unsigned i = 0; dealer->tokens.stamp == pl_fork_stamp() && i < dealer->tokens.count; i++) {
        pl_cancel_leave(token);
        token = token->parent;
    }
    pl_buffer_free(&dealer->fds);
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
    listen_to(all, pl_source_awaits(&dealer->source, &ask_in));
    if (!listen_to_tokens(dealer))
        return -1;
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
    pl_source_woke(&dealer->source, polled[count].revents);
    int ready = 0;
    for (size_t i = 0; i < count; i++) {
        fds[i].revents = polled[i].revents;
        ready += fds[i].revents != 0;
    }
    return ready;
}
