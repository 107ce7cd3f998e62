#include "keeper/local.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/fd.h"
#include "deal/output.h"
#include "deal/transport.h"
#include "keeper/warm.h"
#include "keeper/width.h"
#include "keeper/worker_set.h"
#include "worker/digest.h"

#include <errno.h>
#include <stdlib.h>

/* Beyond the job's timeout, for its workers to destroy their objects. */
#define ENDING_SECONDS 2.0
#define LARGE_OUT ((size_t)1 << 20)

typedef struct local_group {
    pl_group group;
    pl_worker_set set;
    pl_launcher launcher;
    pl_width width;
    int mark;                   /* of the bell, if the group is kept */
    const plait_cancel *cancel; /* the job's, while that waits for the workers to end */
} local_group;

static pl_worker_set *set_of(const plait_session *session)
{
    return &((local_group *)session->state)->set;
}

/* A worker whose messages take long to copy is given its next chunk ahead of time. Others are not:
 * a chunk that waits behind a slow item is of no use to an idle worker. */
static int deliver(void *context, const plait_chunk *chunk, plait_bytes reply)
{
    plait_session *session = context;
    session->depth =
        chunk->head.size + chunk->body.size + reply.size >= PL_BULKY ? PL_MOST_SENT : 1;
    return pl_deliver(session, chunk->worker, reply);
}

static int take_printed(void *session, uint64_t ticket, int fd, bool first, plait_bytes text)
{
    if (ticket != 0)
        return pl_printed(session, ticket, fd, first, text);
    pl_write_all(fd, text.data, text.size);
    return PLAIT_OK;
}

static int send_chunk(plait_session *session, const plait_chunk *chunk)
{
    local_group *self = session->state;
    pl_width_apply(&self->width, session);
    return pl_worker_set_send(&self->set, chunk);
}

static int wait_session(plait_session *session)
{
    local_group *self = session->state;
    pl_worker_set *set = &self->set;
    if (pl_width_grow(&self->width, session))
        return PLAIT_OK;
    if (pl_worker_set_may_glance(set) && pl_session_spins(session))
        return pl_worker_set_glance(set);
    size_t count = 0;
    double timeout = 0;
    const int code = pl_worker_set_prepare(set, &count, &timeout);
    if (code != PLAIT_OK)
        return code;
    timeout = pl_sooner(timeout, pl_width_patience(&self->width));
    if (pl_dealer_poll(session, set->fds + PL_OWNER_FDS, count - PL_OWNER_FDS, timeout) < 0)
        return plait_last_error()->code;
    return pl_worker_set_collect(set);
}

static void notify(plait_session *session, uint64_t stop_mark)
{
    pl_worker_set_note(set_of(session), stop_mark);
}

/* A program may close all its descriptors between jobs, and then reuse their numbers. */
static bool has_descriptors(const local_group *self)
{
    return pl_fd_has_mark(self->set.plan.bell, self->mark);
}

static void dismiss(pl_group *group, double patience)
{
    local_group *self = (local_group *)group;
    if (!has_descriptors(self))
        pl_worker_set_forget_descriptors(&self->set);
    pl_worker_set_stop(&self->set, patience, self->cancel);
    pl_launcher_free(&self->launcher);
    free(self);
}

static void close_session(plait_session *session)
{
    local_group *self = session->state;
    const plait_job *spec = &((const pl_session *)session)->job->spec;
    if (session->inherit)
        pl_width_learn(session);
    pl_worker_set_end(&self->set);
    if (self->group.idle >= 0) {
        pl_warm_park(&self->group);
        return;
    }
    self->cancel = spec->cancel;
    dismiss(&self->group, spec->timeout > 0 ? spec->timeout + ENDING_SECONDS : PLAIT_FOREVER);
}

static const pl_group_kind kind = {send_chunk, wait_session, notify, close_session, dismiss, NULL};

static int make_group(local_group *self, const plait_keeping *keeping, const pl_plugin *plugin,
                      const pl_task_name *task, bool captures)
{
    const pl_worker_terms terms = {(uint64_t)pl_scope_current()->core[PL_SET_STACK_SIZE].integer,
                                   keeping->max_items, keeping->max_memory, captures};
    const int code = pl_worker_set_init(&self->set, &self->group.forker,
                                        plugin != NULL ? &self->launcher : NULL, &terms);
    self->mark = keeping->warm ? pl_fd_mark(self->set.plan.bell) : 0;
    return code == PLAIT_OK && plugin != NULL ? pl_launcher_init(&self->launcher, plugin, task)
                                              : code;
}

static bool overlaps(plait_bytes range, const void *start, size_t size)
{
    return (uintptr_t)start < (uintptr_t)range.data + range.size &&
           (uintptr_t)range.data < (uintptr_t)start + size;
}

/* The caller's `out`, if it is large and no item has a way to it. A task has promised to use no
 * pointers or globals that could lead there; any other function may read it. */
static plait_bytes unneeded_by_forks(const plait_session *session)
{
    const pl_job *job = ((const pl_session *)session)->job;
    const pl_block *items = &job->items;
    const plait_bytes out = {items->out, items->count * job->spec.out_size};
    const bool apart = session->task != NULL && out.data != NULL && out.size >= LARGE_OUT &&
                       items->in_bytes == NULL &&
                       !overlaps(out, items->in, items->count * job->spec.in_size) &&
                       !overlaps(out, session->arg.data, session->arg.size);
    return apart ? out : (plait_bytes){0};
}

int pl_local_open(plait_session *session, const plait_keeping *keeping, const pl_plugin *plugin,
                  const pl_task_name *task, uint64_t key)
{
    key += (uint64_t)session->captures;
    const uint64_t epoch = plugin == NULL ? session->epoch + 1 : 0;
    local_group *self = keeping->warm ? (local_group *)pl_warm_take(key, epoch) : NULL;
    if (self != NULL && !has_descriptors(self)) {
        dismiss(&self->group, ENDING_SECONDS);
        self = NULL;
    }
    int code = PLAIT_OK;
    if (self == NULL) {
        self = calloc(1, sizeof *self);
        if (self == NULL)
            return pl_fail_errno(ENOMEM, "cannot make room for workers");
        pl_group_init(&self->group, &kind, keeping, key, epoch);
        code = make_group(self, keeping, plugin, task, session->captures);
    }
    session->state = self;
    if (session->inherit)
        pl_width_begin(&self->width, session);
    const pl_surroundings *callers = &((const pl_session *)session)->surroundings;
    const pl_order order = {.inherited = session->inherit ? session : NULL,
                            .unneeded = unneeded_by_forks(session),
                            .job = session->job,
                            .arg = session->arg,
                            .arg_digest = session->inherit ? 1 : pl_arg_digest(session->arg),
                            .timeout = ((const pl_session *)session)->job->spec.timeout,
                            .signals_taken = callers->blocked | callers->caught,
                            .workers = session->workers,
                            .deliver = deliver,
                            .printed = take_printed,
                            .context = session};
    if (code == PLAIT_OK)
        code = pl_worker_set_begin(&self->set, &order);
    if (code != PLAIT_OK)
        close_session(session);
    return code;
}
