/* The short path, for an outermost map on the pool that asks for nothing but its calls. The thread
 * keeps the job, so its next such map needs no planning. If that is the same map, it needs no
 * checking either, and helpers still have it in their caches. */
#include "base/error.h"
#include "common/float.h"
#include "common/memory.h"
#include "map/loading.h"
#include "map/plan.h"
#include "map/run.h"
#include "settings/log.h"
#include "settings/registry.h"
#include "team/budget.h"
#include "team/ranges.h"
#include "team/team.h"

#include <string.h>

typedef struct plain_map {
    pl_job job;
    pl_executor executor;
    plait_job given;
    uint64_t settings; /* 0 if the job cannot be used again */
    bool smooth;       /* it last ended before any helper came, and no call left anything behind */
} plain_map;

/* Whether the short path does all that a setting asks. One that it does not know must be at its
 * default. */
static bool heeds(const plait_scope *scope, pl_core_setting id)
{
    const plait_setting *declared = &pl_core_declared[id].setting;
    switch (id) {
    case PL_SET_BACKEND:
    case PL_SET_WORKERS:
    case PL_SET_NESTED:
    case PL_SET_PLUGIN_PATH:
    case PL_SET_BACKGROUND_JOBS:
        return true;
    case PL_SET_PROGRESS:
        return scope->core[id].integer != PL_PROGRESS_ON;
    case PL_SET_LOG:
        return !pl_log_enabled(scope, PLAIT_LOG_INFO);
    default:
        return strncmp(declared->key, "lock.", 5) == 0 ||
               strcmp(scope->core[id].text, declared->fallback) == 0;
    }
}

/* Gives the scope a number of its own, or leaves 0 if its maps cannot take the short path. */
static int number_settings(plait_scope *scope, void *number)
{
    static _Atomic uint64_t numbers;
    const pl_plan *plan = pl_plan_of(scope);
    if (plan == NULL)
        return plait_last_error()->code;
    bool plain = plan->backends.plugins[0]->plugin.team == pl_gate_team && plan->workers > 1 &&
                 !plan->own_stack_size && !scope->has_sections;
    for (unsigned id = 0; plain && id < PL_CORE_SETTINGS; id++)
        plain = heeds(scope, (pl_core_setting)id);
    *(uint64_t *)number = plain ? ++numbers : 0;
    return PLAIT_OK;
}

static inline bool is_plain(const plait_job *spec)
{
    static const plait_job blank;
    const size_t rest = offsetof(plait_job, retries);
    return spec->count > 1 && spec->in_bytes == NULL && spec->out_bytes == NULL &&
           spec->timeout == 0 && (spec->needs & ~PLAIT_NEED_SHARED_MEMORY) == 0 &&
           memcmp((const char *)spec + rest, (const char *)&blank + rest, sizeof blank - rest) == 0;
}

/* False leaves the job, and any refusal of it, to the long path. */
static bool prepare(pl_gate *gate, const plait_job *spec, plait_scope *scope, uint64_t settings)
{
    if (gate->plain == NULL && (gate->plain = pl_malloc_aligned(sizeof(plain_map))) == NULL)
        return false;
    plain_map *map = gate->plain;
    pl_job *job = &map->job;
    map->settings = 0;
    if (pl_job_init(job, PL_MAP, spec, sizeof *spec) != PLAIT_OK)
        return false;
    job->frame = (pl_frame){.scope = scope};
    job->float_mode = pl_float_mode();
    job->starter = &pl_self;
    unsigned most = 0;
    if (pl_plan_job(job, &most) != PLAIT_OK || job->workers == 1)
        return false;
    map->given = *spec;
    map->settings = settings;
    map->smooth = false;
    return true;
}

static int conclude(plain_map *map)
{
    if (map->job.lowest != NULL || map->job.broken != NULL)
        map->settings = 0;
    return pl_job_conclude(&map->job);
}

__attribute__((noinline)) static int run_anew(const plait_job *spec, plait_scope *scope,
                                              uint64_t settings)
{
    pl_gate *gate = is_plain(spec) ? pl_gate_take(NULL) : NULL;
    const bool prepared = gate != NULL && prepare(gate, spec, scope, settings);
    int code = PLAIT_OK;
    if (prepared) {
        int cancel_state = 0;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        pl_team_run_at(gate, &((plain_map *)gate->plain)->job);
        code = conclude(gate->plain);
        pthread_setcancelstate(cancel_state, NULL);
    }
    if (gate != NULL)
        pl_gate_give_back(gate);
    return prepared ? code : pl_run(PL_MAP, spec, sizeof *spec);
}

static inline bool is_short(pl_gate *gate, const plait_job *spec)
{
    return pl_timing_is_short(pl_history_of(&gate->history, spec), spec->count);
}

/* Makes the kept job into `spec`, if the same plan will do. */
__attribute__((noinline)) static bool change(pl_gate *gate, plain_map *map, const plait_job *spec)
{
    pl_job *job = &map->job;
    if (!is_plain(spec) || (spec->fn != job->spec.fn && pl_is_loading((uintptr_t)spec->fn)) ||
        !pl_job_change(job, spec))
        return false;
    if (pl_min(job->frame.workers, job->items.calls) != job->workers) {
        map->settings = 0;
        return false;
    }
    memcpy(&map->given, spec, offsetof(plait_job, retries));
    if (map->smooth && is_short(gate, spec) && pl_budget_rule(PL_MASK_ASKED) == PL_MASK_ASKED)
        pl_execute_prepare(&map->executor);
    else
        map->smooth = false;
    return true;
}

/* For a job that is expected to end before any helper comes. */
static bool arm(pl_gate *gate, plain_map *map)
{
    pl_job *job = &map->job;
    if (!is_short(gate, &job->spec) || !atomic_load_explicit(&pl_can_fence, memory_order_relaxed))
        return false;
    pl_budget_open(gate, &job->frame, pl_budget_rule(PL_MASK_ASKED));
    gate->shares = 1;
    gate->grain = 0;
    pl_executor_enter(&map->executor, job, &gate->ranges->cursor, 0);
    pl_execute_prepare(&map->executor);
    pl_self.context = map->executor.outer;
    return true;
}

__attribute__((noinline)) static void end_roughly(pl_gate *gate, plain_map *map, size_t at)
{
    pl_team_resume(gate, &map->executor, at);
    pl_executor_leave(&map->executor);
}

/* The job is posted all the same, since this time its items may be long. Returns whether it went
 * smoothly, which leaves it armed. */
__attribute__((always_inline)) static inline bool run_armed(pl_gate *gate, plain_map *map)
{
    pl_frame *frame = &map->job.frame;
    const uint64_t generation = pl_gate_generation(gate) + PL_GATE_NUMBERS;
    pl_range_claim_all(gate, generation);
    /* Relaxed: only the posting leads here. */
    atomic_store_explicit(&gate->state, generation | PL_GATE_OPEN, memory_order_relaxed);
    pl_posting *posting = pl_post(&gate->offer, frame);
    pl_pool_announce_job();

    /* The rest of the context is empty, both here and in the items. */
    pl_context *context = &pl_self.context;
    plait_scope *const scope = context->scope;
    const size_t pushed = context->pushed;
    context->frame = frame;
    context->scope = frame->scope;
    context->pushed = 0;
    context->dirty = &map->executor.dirty;
    size_t at;
    const bool smooth = pl_execute_all(&map->executor, &at);
    if (__builtin_expect(!smooth, 0))
        end_roughly(gate, map, at);
    *context = (pl_context){.scope = scope, .pushed = pushed};

    if (posting != NULL)
        pl_withdraw(posting, &gate->offer);
    if (!pl_gate_close(gate, generation))
        return smooth;
    pl_history_refute(&gate->history, &map->given);
    return false;
}

/* After a smooth run. Not if the budget has the caller's mask, which is out of date by the next
 * job, nor while the history may expect a longer one. */
static bool may_stay_armed(pl_gate *gate)
{
    pl_history_add(&gate->history, false);
    return gate->mask_rule == PL_MASK_ASKED && gate->history.pattern == 0;
}

__attribute__((noinline)) static int run_unarmed(pl_gate *gate, plain_map *map)
{
    map->smooth = false;
    if (gate->job != &map->job) /* another job has used the gate since */
        pl_team_run_at(gate, &map->job);
    else if (!arm(gate, map))
        pl_team_run_again(gate);
    else if (run_armed(gate, map))
        map->smooth = may_stay_armed(gate);
    return conclude(map);
}

int plait_map_sized(const plait_job *spec, size_t size)
{
    static pl_cache cache;
    const pl_context *context = &pl_self.context;
    plait_scope *scope = context->scope != NULL
                             ? context->scope
                             : atomic_load_explicit(&pl_loaded_root, memory_order_acquire);
    if (size != sizeof *spec || spec == NULL || scope == NULL ||
        ((uintptr_t)context->frame | (uintptr_t)context->held |
         (uintptr_t)context->lineage.running | context->lineage.never_waits) != 0)
        return pl_run(PL_MAP, spec, size);
    const uint64_t *settings = pl_scope_cached(scope, &cache, sizeof *settings, number_settings);
    if (settings == NULL || *settings == 0)
        return pl_run(PL_MAP, spec, size);

    pl_gate *gate = pl_own_gates;
    plain_map *map = gate != NULL ? gate->plain : NULL;
    if (map == NULL || gate->stamp != pl_fork_stamp() || map->settings != *settings ||
        map->job.float_mode != pl_float_mode() ||
        /* Padding that differs only costs a new plan. */
        // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c)
        (memcmp(&map->given, spec, sizeof *spec) != 0 && !change(gate, map, spec)))
        return run_anew(spec, scope, *settings);

    /* Helpers use this thread's stack, so pthread_cancel must wait until they are done. */
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pl_own_gates = gate->next;
    int code = PLAIT_OK;
    if (__builtin_expect(!map->smooth || gate->job != &map->job, 0)) {
        code = run_unarmed(gate, map);
    } else if (__builtin_expect(!run_armed(gate, map), 0)) {
        map->smooth = false;
        code = conclude(map);
    } else if (pl_self.error != NULL) {
        pl_error_clear();
    }
    pl_gate_give_back(gate);
    pthread_setcancelstate(cancel_state, NULL);
    return code;
}
