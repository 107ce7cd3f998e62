#include "async/origin.h"

#include "base/error.h"
#include "base/global.h"
#include "common/clock.h"
#include "common/float.h"
#include "common/size.h"
#include "settings/scope.h"

#include <stdlib.h>

/* The thread that keeps an origin has this many references, and hands them out with no atomic step.
 */
#define CREDIT (UINT64_C(1) << 62)

typedef struct counted {
    /* Workers read the origin while others free their futures, and CPUs fetch lines in pairs. */
    _Alignas(2 * PL_CACHE_LINE) pl_origin origin;
    char apart[(size_t)2 * PL_CACHE_LINE - sizeof(pl_origin)];
    _Atomic uint64_t references;
} counted;

typedef struct latest {
    counted *kept;
    uint64_t credit;
} latest;

static PL_THREAD_LOCAL latest own[PL_WORK_KINDS];

/* Asking for the signal mask would be most of a submission's time. But changing it is a system call
 * too, so it is as it was if this thread has been away for much less than one takes. */
static PL_THREAD_LOCAL struct {
    uint64_t mask;
    uint64_t known_at; /* in cycles */
    uint64_t quickest; /* of the system calls */
    unsigned uses;     /* that came soon after the previous one */
    unsigned wary;
} signals;

/* It is timed several times in a row, since a lone call finds the caches cold; and now and then,
 * since the CPU's speed may rise. */
enum { TIMINGS = 16, TIMED_EVERY = 4096, WARY_FOR = 128 };

__attribute__((noinline)) static void ask_for_mask(unsigned times)
{
    for (signals.known_at = pl_cycles(); times > 0; times--) {
        const uint64_t before = signals.known_at;
        signals.mask = pl_signal_mask();
        signals.known_at = pl_cycles();
        if (signals.quickest == 0 || signals.known_at - before < signals.quickest)
            signals.quickest = pl_max(signals.known_at - before, 1);
    }
}

void pl_origin_enter(void)
{
    const uint64_t now = pl_cycles();
    if (now - signals.known_at >= signals.quickest / 2) {
        ask_for_mask(1);
        signals.wary = WARY_FOR;
    } else if (signals.uses++ % TIMED_EVERY == 0) {
        ask_for_mask(TIMINGS);
    } else {
        signals.known_at = now;
    }
}

/* While submissions are quick, their own time may count as time away, which saves a reading. */
void pl_origin_leave(void)
{
    if (signals.wary > 0) {
        signals.wary--;
        signals.known_at = pl_cycles();
    }
}

static inline void release(counted *record, uint64_t count)
{
    if (record == NULL ||
        atomic_fetch_sub_explicit(&record->references, count, memory_order_acq_rel) != count)
        return;
    plait_scope_free(record->origin.scope);
    plait_scope_free(record->origin.item_scopes[0]);
    plait_scope_free(record->origin.item_scopes[1]);
    free(record);
}

void pl_origin_free(const pl_origin *origin)
{
    if (origin->scope != NULL)
        release((counted *)origin, 1);
}

static void replace(latest *slot, latest by)
{
    const latest old = *slot;
    *slot = by;
    release(old.kept, old.credit);
}

static void thread_ends(void)
{
    for (size_t kind = 0; kind < PL_WORK_KINDS; kind++)
        replace(&own[kind], (latest){0});
}

/* The job applies its sections itself when it runs, but they choose its queue too. */
static struct pl_work_queue *queue_of(const pl_work_type *type, plait_scope *scope,
                                      const char *label)
{
    if (!scope->has_sections || type->kind == PL_CONTINUATION)
        return type->queue_in(scope);
    struct pl_work_queue *queue =
        pl_scope_push_job(label) == PLAIT_OK ? type->queue_in(pl_scope_current()) : NULL;
    plait_pop();
    return queue;
}

static plait_scope *outermost_scope(const pl_frame *frame)
{
    while (frame != NULL && frame->parent != NULL)
        frame = frame->parent;
    return frame != NULL ? frame->scope : NULL;
}

/* Whether it is this thread's present origin, but for its queue. */
static inline bool is_present(const counted *kept, const plait_scope *scope)
{
    const pl_frame *frame = pl_self.context.frame;
    const pl_origin *origin = &kept->origin;
    return origin->scope == scope && origin->signal_mask == signals.mask &&
           origin->item_scopes[0] == (frame != NULL ? frame->scope : NULL) &&
           origin->item_scopes[1] == outermost_scope(frame) &&
           origin->float_mode == pl_float_mode() && origin->forks == pl_forks;
}

__attribute__((noinline)) static int renew(const pl_work_type *type, const char *label)
{
    plait_scope *scope = pl_scope_current();
    if (scope->error != NULL)
        return pl_fail_with(scope->error);
    struct pl_work_queue *queue = NULL;
    if (type->queue_in != NULL && (queue = queue_of(type, scope, label)) == NULL)
        return plait_last_error()->code;
    latest *slot = &own[type->kind];
    if (slot->kept != NULL && slot->kept->origin.queue == queue && is_present(slot->kept, scope))
        return PLAIT_OK;
    counted *made = aligned_alloc(_Alignof(counted), sizeof *made);
    if (made == NULL)
        return pl_fail_memory();
    const pl_frame *frame = pl_self.context.frame;
    made->origin = (pl_origin){.type = type,
                               .scope = pl_scope_keep(scope),
                               .item_scopes = {pl_scope_keep(frame != NULL ? frame->scope : NULL),
                                               pl_scope_keep(outermost_scope(frame))},
                               .queue = queue,
                               .signal_mask = signals.mask,
                               .float_mode = pl_float_mode(),
                               .forks = pl_forks};
    atomic_init(&made->references, CREDIT);
    pl_at_thread_exit(PL_EXIT_ORIGINS, thread_ends);
    replace(slot, (latest){made, CREDIT});
    return PLAIT_OK;
}

static const pl_origin *hand_out(latest *slot)
{
    slot->credit--;
    return &slot->kept->origin;
}

const pl_origin *pl_origin_take(const pl_work_type *type, const char *label)
{
    const plait_scope *scope = pl_self.context.scope;
    if (scope == NULL)
        scope = atomic_load_explicit(&pl_loaded_root, memory_order_acquire);
    latest *slot = &own[type->kind];
    if (slot->kept == NULL || !is_present(slot->kept, scope) || scope->has_sections)
        return renew(type, label) == PLAIT_OK ? hand_out(slot) : NULL;
    return hand_out(slot);
}
