/* How work gets to the pool's threads, and how many of them there are. Every
 * atomic access without a stated order is sequentially consistent. */
#include "pool/pool.h"

#include "base/error.h"
#include "base/global.h"
#include "common/clock.h"
#include "common/size.h"
#include "pool/background.h"
#include "pool/idle.h"
#include "settings/log.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define STALL_SECONDS 10e-3
#define SPARE_THREADS 8U
#define LEAST_STACK ((size_t)8 << 20)

struct pl_background {
    _Atomic uint32_t done;
};

/* How many threads there may be, beyond pl_pool.shared. */
static struct {
    _Alignas(PL_CACHE_LINE) atomic_uint set_aside;
    atomic_uint blocked; /* helpers that sleep in an item while a job lacks threads */
    atomic_uint users;
    atomic_uint warned_at;
    atomic_bool monitored;
} demand;

static PL_THREAD_LOCAL struct {
    pl_helper *helper;
    pid_t id;
    bool busy; /* its mailbox says so */
    bool in_background;
    bool user;
} own;

static void *serve(void *argument);

static unsigned most_threads(void)
{
    return pl_pool.shared + pl_helpers.background + demand.set_aside + demand.blocked;
}

static bool is_abandoned(void)
{
    return demand.users == 0 && pl_helpers.background == 0;
}

/* A thread that cannot start only means fewer workers. */
static pl_helper *find_or_start(bool fresh, uint32_t *was)
{
    pl_helper *helper = pl_helper_find(0, fresh, was);
    if (helper != NULL)
        return helper;
    int failure = 0;
    const unsigned most = most_threads();
    *was = PL_ASLEEP;
    helper = pl_helper_start(most, pl_pool.stack_size, serve, &failure);
    const unsigned workers = pl_helpers.threads + 1;
    if (failure != 0 && atomic_exchange(&demand.warned_at, workers) != workers) {
        const plait_error *error = pl_error_save();
        const uint64_t mark = pl_error_mark();
        pl_fail_errno(failure, "cannot start a thread");
        pl_log(PLAIT_LOG_WARNING, "going on with %u of %u workers: %s", workers, most + 1,
               plait_last_error()->message);
        pl_error_restore(error);
        pl_self.errors = mark;
    }
    return helper;
}

static bool nudge_another(void)
{
    uint32_t was = 0;
    pl_helper *helper = find_or_start(true, &was);
    if (helper != NULL)
        pl_helper_deliver(helper, was, NULL);
    return helper != NULL;
}

bool pl_pool_nudge_helper(pl_helper *helper)
{
    const uint32_t was = pl_helper_reserve(helper);
    if (was != PL_BUSY)
        pl_helper_deliver(helper, was, NULL);
    return was != PL_BUSY || (!helper->working && helper->state != PL_GONE);
}

/* One that was nudged already will do, or each of a run of small jobs would wake another. */
static bool have_watcher(void)
{
    uint32_t was = 0;
    pl_helper *helper = pl_pool.watchers == 0 ? find_or_start(false, &was) : NULL;
    if (helper != NULL)
        pl_helper_deliver(helper, was, NULL);
    return helper != NULL || pl_pool.watchers > 0;
}

void pl_pool_resume_watch(unsigned lapsed)
{
    if ((atomic_fetch_and(&pl_pool.lapsed, ~lapsed) & lapsed) != 0 && !have_watcher() &&
        lapsed == PL_LAPSED)
        pl_pool_starved();
}

/* A thread that was to watch the board runs the mail instead. Later posters see that the
 * watch has lapsed, and we see the earlier ones. */
static void hand_on_watch(const pl_mail *mail)
{
    pl_pool.lapsed = PL_LAPSED;
    if (pl_pool.watchers == 0 && pl_board_has_offers(mail->watched ? NULL : mail->grant.subject))
        have_watcher();
}

static void deliver(pl_helper *helper, uint32_t was, const pl_mail *mail)
{
    pl_helper_deliver(helper, was, mail);
    if (was == PL_NUDGED)
        hand_on_watch(mail);
}

/* A helper that takes long to wake has a grant that is out of date by then. */
static bool reserve_unread(pl_helper *helper, const pl_grant *grant)
{
    uint32_t mailed = PL_MAILED;
    if (!atomic_compare_exchange_strong(&helper->state, &mailed, PL_RESERVED))
        return false;
    const pl_mail *old = &helper->mail;
    if (old->body == NULL && old->grant.subject == grant->subject &&
        old->grant.generation < grant->generation)
        return true;
    helper->state = PL_MAILED;
    return false;
}

bool pl_pool_send(const pl_grant *grant, pl_helper *preferred, bool watched)
{
    pl_helper *helper = preferred;
    uint32_t was = helper != NULL ? pl_helper_reserve(helper) : PL_BUSY;
    if (was == PL_BUSY && (helper == NULL || !reserve_unread(helper, grant)))
        helper = find_or_start(false, &was);
    if (helper != NULL)
        deliver(helper, was, &(pl_mail){.grant = *grant, .watched = watched});
    return helper != NULL;
}

static void dismiss_if_abandoned(void)
{
    for (unsigned i = 0; is_abandoned() && i < pl_helpers.records; i++)
        pl_pool_nudge_helper(pl_helper_at(i));
}

static void end_background(void)
{
    pl_helpers.background--;
    dismiss_if_abandoned();
}

static void thread_ends(void)
{
    pl_board_close();
    if (own.busy)
        pl_helper_lose(own.helper);
    if (own.in_background)
        end_background();
    own.busy = own.in_background = false;
    if (own.user) {
        own.user = false;
        demand.users--;
        dismiss_if_abandoned();
    }
}

static void in_child(void)
{
    pl_helpers_forget();
    pl_board_forget();
    own.helper = NULL;
    own.busy = own.in_background = false;
    own.user = true;
    pl_at_thread_exit(PL_EXIT_POOL, thread_ends);
    demand.users = 1;
    pl_helpers.background = demand.set_aside = demand.blocked = demand.warned_at = 0;
    demand.monitored = false;
    pl_pool.watchers = 0;
    pl_pool.lapsed = PL_LAPSED;
}

static void become_user(void)
{
    if (own.user || own.helper != NULL)
        return;
    pl_global_lock(PL_GLOBAL_POOL);
    pl_global_on_fork(PL_GLOBAL_POOL, in_child);
    pl_global_unlock(PL_GLOBAL_POOL);
    pl_at_thread_exit(PL_EXIT_POOL, thread_ends);
    /* A thread in an item may be another runtime's, which in turn waits for ours to end. */
    own.user = pl_self.context.frame == NULL;
    demand.users += own.user;
    pl_pool.lapsed = PL_LAPSED;
}

void pl_pool_enrol(void)
{
    become_user();
    pl_at_thread_exit(PL_EXIT_POOL, thread_ends);
    pl_board_open();
}

void pl_pool_widen(unsigned helpers, size_t stack_size)
{
    pl_pool.stack_size = stack_size;
    unsigned shared = pl_pool.shared;
    while (shared < helpers && !atomic_compare_exchange_weak(&pl_pool.shared, &shared, helpers))
        continue;
    pl_pool.lapsed = PL_LAPSED;
}

void pl_pool_set_aside(int helpers)
{
    demand.set_aside += (unsigned)helpers;
    if (helpers > 0)
        pl_pool.lapsed = PL_LAPSED;
}

pl_helper *pl_pool_self(void)
{
    return own.helper;
}

void pl_pool_finishing(void)
{
    /* A plugin may lend a job this thread in the middle of its background work. */
    if (!own.busy || own.in_background)
        return;
    pl_helper_set_idle(own.helper);
    own.busy = false;
}

void pl_pool_set_replaceable(bool replaceable)
{
    if (own.helper != NULL)
        atomic_store_explicit(&own.helper->id, replaceable && !own.in_background ? own.id : 0,
                              memory_order_relaxed);
}

static void run_mail(pl_helper *self, const pl_mail *mail)
{
    atomic_store_explicit(&self->working, true, memory_order_relaxed);
    if (mail->body == NULL) {
        mail->grant.run(&mail->grant);
        pl_pool_finishing();
        return;
    }
    own.in_background = true;
    pl_pool_set_replaceable(false);
    mail->body(mail->grant.subject);
    if (own.helper == NULL)
        return;
    own.in_background = false;
    pl_pool_set_replaceable(true);
    pl_pool_finishing();
    end_background();
    if (mail->handle != NULL) {
        mail->handle->done = 1;
        pl_futex_wake(&mail->handle->done, 1);
    }
}

/* Replaces the mail that it has run. Returns false when the thread is to end. */
static bool await_mail(pl_helper *self, pl_mail *mail)
{
    bool on_duty = false; /* a poster may count on this thread to watch */
    pl_idle_pause(self, mail->body != NULL);
    for (;;) {
        pl_idle_fetch(self);
        uint32_t state = pl_helper_settle(self);
        if (state == PL_MAILED && atomic_compare_exchange_strong(&self->state, &state, PL_BUSY)) {
            own.busy = true;
            *mail = self->mail;
            break;
        }
        const bool nudged =
            state == PL_NUDGED && atomic_compare_exchange_strong(&self->state, &state, PL_IDLE);
        if (state != PL_IDLE && !nudged)
            continue;
        *mail = (pl_mail){0};
        const bool watches = !is_abandoned() && pl_idle_begin_watch();
        on_duty |= watches || nudged;
        if (watches ? pl_idle_watch(self, &mail->grant)
                    : nudged && pl_idle_look(self, &mail->grant)) {
            own.busy = true;
            break;
        }
        if (self->state != PL_IDLE || (!watches && !pl_idle_spin(self)))
            continue;
        on_duty = false;
        if (pl_helper_retire(self, is_abandoned() ? 0 : most_threads() + SPARE_THREADS))
            return false;
        pl_idle_sleep(self);
    }
    /* Two more for each that finds work, so that a wide job has all its threads in a few steps. */
    if (mail->grant.more && nudge_another())
        nudge_another();
    else if (on_duty)
        hand_on_watch(mail);
    return true;
}

/* To end only the thread would flush the parent's buffers a second time, and run the destructors of
 * runtimes that wait for their other threads. */
void pl_end_stray_child(void)
{
    pl_log(PLAIT_LOG_ERROR, "a forked child returned to the library on a thread that has no caller "
                            "to go back to, so it ends here; end such a child with _exit or exec");
    _exit(EXIT_FAILURE);
}

static void *serve(void *argument)
{
    pl_helper *self = own.helper = argument;
    self->id = own.id = pl_thread_id();
    pl_at_thread_exit(PL_EXIT_POOL, thread_ends);
    for (pl_mail mail = {0}; await_mail(self, &mail);) {
        run_mail(self, &mail);
        if (own.helper == NULL)
            pl_end_stray_child();
    }
    return NULL;
}

int pl_background_start(pl_background **handle, size_t stack_size, void (*body)(void *),
                        void *argument)
{
    pl_mail mail = {.grant.subject = argument, .body = body};
    if (handle != NULL && (mail.handle = calloc(1, sizeof *mail.handle)) == NULL)
        return pl_fail_memory();
    become_user();
    pl_helpers.background++;
    int failure = 0;
    uint32_t was = 0;
    pl_helper *helper = pl_helper_find(stack_size, false, &was);
    if (helper == NULL) {
        was = PL_ASLEEP;
        /* It may help with jobs afterwards. */
        helper = pl_helper_start(UINT_MAX, pl_max(stack_size, LEAST_STACK), serve, &failure);
    }
    if (helper == NULL) {
        end_background();
        free(mail.handle);
        return pl_fail_errno(failure, "cannot start a thread");
    }
    if (handle != NULL)
        *handle = mail.handle;
    deliver(helper, was, &mail);
    /* That may have been the last idle thread, and a job may now start another. */
    pl_pool.lapsed = PL_LAPSED;
    return PLAIT_OK;
}

void pl_background_wait(pl_background *handle)
{
    while (handle->done == 0)
        pl_futex_wait(&handle->done, 0, PLAIT_FOREVER);
    free(handle);
}

/* Sets `*spare` if a helper has nothing to do. */
static unsigned count_blocked(bool *spare)
{
    unsigned blocked = 0;
    for (unsigned i = 0; i < pl_helpers.records; i++) {
        const pl_helper *helper = pl_helper_at(i);
        const pid_t id = helper->id;
        pl_thread_status status;
        *spare |= helper->state == PL_ASLEEP;
        blocked += helper->working && id != 0 &&
                   !(pl_thread_status_of(id, &status) && status.runnable) && helper->id == id;
    }
    return blocked;
}

/* A helper that sleeps in an item leaves its CPU free, so another thread may take its place. One
 * look is not enough, since it may only have met a page fault or a busy lock. */
static void *monitor(void *unused)
{
    do {
        for (unsigned calm = 0, before = 0; calm < 3;) {
            pl_sleep(STALL_SECONDS);
            bool spare = !pl_board_has_offers(NULL);
            const unsigned blocked = spare ? 0 : count_blocked(&spare);
            demand.blocked = blocked < before ? blocked : before;
            before = blocked;
            calm = spare ? calm + 1 : 0;
            if (!spare)
                have_watcher();
        }
        demand.blocked = 0;
        demand.monitored = false;
        pl_pool.lapsed = PL_LAPSED;
        bool spare = !pl_board_has_offers(NULL);
        if (!spare)
            count_blocked(&spare);
        if (spare)
            break;
    } while (!atomic_exchange(&demand.monitored, true));
    return unused;
}

void pl_pool_starved(void)
{
    /* With one caller, a helper that is not idle is only on its way back. */
    if (demand.monitored || (demand.users + pl_helpers.background < 2 && demand.set_aside == 0) ||
        atomic_exchange(&demand.monitored, true))
        return;
    pthread_t thread;
    if (pl_thread_spawn(&thread, 0, monitor, NULL) == 0)
        pthread_detach(thread);
    else
        demand.monitored = false;
}
