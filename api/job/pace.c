/* A look at the clock costs as much as ten tiny calls, but a stretch without one may run into a
 * clump of slow calls, which one worker would then keep. So a thread, the pacer, ends every stretch
 * at short intervals. Until there are enough calls to pay for starting it, a stretch is one call.
 */
#include "job/pace.h"

#include "base/error.h"
#include "base/global.h"
#include "common/clock.h"
#include "common/memory.h"
#include "pool/background.h"

#define LONGEST_STRETCH 64U
#define CALLS_WITHOUT_PACER 2048U
#define TICK_SECONDS 5e-3
#define IDLE_TICKS 4U
#define PACER_STACK ((size_t)128 << 10)

/* Where a thread shows the pacer its cursor. Never freed. */
typedef struct pl_paced {
    _Alignas(PL_CACHE_LINE) pl_spin lock;
    bool used; /* since the last tick */
    pl_cursor *_Atomic cursor;
    const pl_thread *owner; /* of the cursor, or NULL */
    struct pl_paced *next;
} pl_paced;

static pl_paced *_Atomic places;
static atomic_bool pacer_runs;

static PL_THREAD_LOCAL struct {
    pl_paced *place; /* the latest that it had */
    unsigned calls;  /* without a pacer */
} own;

/* Returns whether any place was in use. */
static bool tick(void)
{
    bool used = false;
    for (pl_paced *place = places; place != NULL; place = place->next) {
        pl_spin_lock(&place->lock);
        pl_cursor *cursor = place->cursor;
        /* A thread that is still in the same call needs no more ticks. */
        used |= cursor != NULL && atomic_exchange(&cursor->limit, 0) != 0;
        used |= place->used;
        place->used = false;
        pl_spin_unlock(&place->lock);
    }
    return used;
}

static void keep_pace(void *unused)
{
    (void)unused;
    do {
        for (unsigned idle = 0; idle < IDLE_TICKS; idle = tick() ? 0 : idle + 1)
            pl_sleep(TICK_SECONDS);
        pacer_runs = false;
    } while (tick() && !atomic_exchange(&pacer_runs, true));
}

static void in_child(void)
{
    for (pl_paced *place = places; place != NULL; place = place->next) {
        /* No pacer is here to end the stretch in which this thread has forked. */
        if (place->owner == &pl_self)
            place->cursor->limit = 0;
        place->owner = NULL;
        place->cursor = NULL;
        pl_spin_unlock(&place->lock);
    }
    pacer_runs = false;
    own.calls = 0;
}

static void start_pacer(void)
{
    own.calls = 0;
    pl_global_lock(PL_GLOBAL_GATES);
    pl_global_on_fork(PL_GLOBAL_GATES, in_child);
    pl_global_unlock(PL_GLOBAL_GATES);
    if (atomic_exchange(&pacer_runs, true))
        return;
    const plait_error *error = pl_error_save();
    if (pl_background_start(NULL, PACER_STACK, keep_pace, NULL) != PLAIT_OK)
        pacer_runs = false;
    pl_error_restore(error);
}

static bool occupy(pl_paced *place, pl_cursor *cursor)
{
    pl_cursor *none = NULL;
    return place != NULL && atomic_compare_exchange_strong(&place->cursor, &none, cursor);
}

static pl_paced *find_place(pl_cursor *cursor)
{
    if (occupy(own.place, cursor))
        return own.place;
    for (pl_paced *place = places; place != NULL; place = place->next)
        if (occupy(place, cursor))
            return own.place = place;
    pl_paced *added = pl_malloc_aligned(sizeof *added);
    if (added == NULL)
        return NULL;
    *added = (pl_paced){.cursor = cursor, .next = places};
    while (!atomic_compare_exchange_weak(&places, &added->next, added))
        continue;
    return own.place = added;
}

static bool is_paced(pl_pace *pace, pl_cursor *cursor)
{
    if (!pacer_runs) {
        if (++own.calls >= CALLS_WITHOUT_PACER)
            start_pacer();
        return false;
    }
    if (pace->paced == NULL && (pace->paced = find_place(cursor)) != NULL)
        pace->paced->owner = &pl_self;
    return pace->paced != NULL;
}

size_t pl_pace_stretch(pl_pace *pace, pl_cursor *cursor, size_t at, size_t calls)
{
    if (calls > 1 && (pace->alone || is_paced(pace, cursor))) {
        atomic_store(&cursor->limit, at + calls);
        /* Again, since a pacer that ends must see the limit or be seen to have ended. */
        if (pace->alone || pacer_runs)
            return calls;
    }
    atomic_store_explicit(&cursor->limit, at + 1, memory_order_relaxed);
    return 1;
}

bool pl_pace_next(pl_pace *pace, pl_cursor *cursor, size_t at, size_t end)
{
    if (at >= end)
        return false;
    pace->now = pace->stretch > 0 ? pl_now() : pace->start;
    if (pace->now - pace->start > 2 * pace->budget)
        return false;
    pace->stretch = pl_pace_stretch(pace, cursor, at,
                                    pl_min(pl_min(2 * pace->stretch, LONGEST_STRETCH), end - at));
    return true;
}

void pl_pace_end(pl_pace *pace)
{
    pl_paced *place = pace->paced;
    if (place == NULL)
        return;
    pl_spin_lock(&place->lock);
    place->used = true;
    place->owner = NULL;
    place->cursor = NULL;
    pl_spin_unlock(&place->lock);
}
