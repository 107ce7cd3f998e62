#include "wait/graph.h"

#include "base/error.h"
#include "base/global.h"
#include "common/clock.h"

#include <stdlib.h>
#include <string.h>

enum { BUCKET_BITS = 10 };

typedef LIST_HEAD(, pl_wait_edge) edge_list;

/* The edges from a resource to its blocked holders, among others. */
static edge_list *bucket_of(uint64_t resource)
{
    static edge_list buckets[1 << BUCKET_BITS];
    static unsigned stamp;
    if (stamp != pl_fork_stamp())
        memset(buckets, 0, sizeof buckets);
    stamp = pl_fork_stamp();
    return &buckets[resource * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

static size_t add_holds(const pl_hold *hold, pl_hold_kind least, pl_wait_edge *edges, size_t count)
{
    for (; hold != NULL; hold = hold->next) {
        if (hold->resource == 0 || hold->stamp != pl_fork_stamp() || hold->kind < least)
            continue;
        if (edges != NULL)
            edges[count].hold = hold;
        count++;
    }
    return count;
}

/* Counts this thread's holds of the kinds from `least` on, and notes them in any `edges`. The
 * number can fall between two calls, but not rise. */
static size_t list_holds(pl_hold_kind least, pl_wait_edge *edges)
{
    const pl_context *context = &pl_self.context;
    size_t count = add_holds(context->held, least, edges, 0);
    for (const pl_frame *frame = context->frame; frame != NULL; frame = frame->parent)
        if (frame->held != NULL)
            count = add_holds(frame->held->holds, least, edges, count);
    return add_holds(context->lineage.running, least, edges, count);
}

bool pl_holds_lock_or_object(void)
{
    return list_holds(PL_HOLD_OBJECT, NULL) > 0;
}

pl_hold *pl_hold_work(void)
{
    pl_hold *hold = pl_self.context.lineage.running;
    while (hold != NULL && hold->kind != PL_HOLD_WORK)
        hold = hold->next;
    return hold != NULL && hold->stamp == pl_fork_stamp() ? hold : NULL;
}

static uint64_t need_of(const pl_wait *wait, size_t index)
{
    return wait->need != NULL ? wait->need(wait->needs, index)
                              : ((const uint64_t *)wait->needs)[index];
}

/* The next edge from `resource`, after `edge` or from the start. */
static pl_wait_edge *next_edge(uint64_t resource, const pl_wait_edge *edge)
{
    pl_wait_edge *next = edge != NULL ? LIST_NEXT(edge, link) : LIST_FIRST(bucket_of(resource));
    while (next != NULL && next->hold->resource != resource)
        next = LIST_NEXT(next, link);
    return resource != 0 ? next : NULL;
}

/* Lists the waits that `root` waits for, and returns whether it is one of them. The first pass of a
 * search takes each for stuck; a second one follows only those that still are. */
static bool find_waits(pl_wait *root, pl_wait **last, bool first_pass)
{
    static uint64_t searches;
    bool circle = false;
    root->search = ++searches;
    root->stuck = true;
    root->found_before = root->found_after = NULL;
    *last = root;
    for (const pl_wait *wait = root; wait != NULL; wait = wait->found_after) {
        for (size_t i = 0; i < wait->count; i++) {
            const uint64_t resource = need_of(wait, i);
            for (const pl_wait_edge *edge = NULL; (edge = next_edge(resource, edge)) != NULL;) {
                pl_wait *holder = edge->holder;
                circle |= holder == root;
                if (holder->search == searches)
                    continue;
                holder->search = searches;
                if (first_pass)
                    holder->stuck = holder->kind <= root->kind;
                if (!holder->stuck)
                    continue;
                holder->found_before = *last;
                holder->found_after = NULL;
                (*last)->found_after = holder;
                *last = holder;
            }
        }
    }
    return circle;
}

static bool may_end(const pl_wait *wait)
{
    for (size_t i = 0; i < wait->count; i++) {
        const uint64_t resource = need_of(wait, i);
        const pl_wait_edge *edge = next_edge(resource, NULL);
        while (edge != NULL && !edge->holder->stuck)
            edge = next_edge(resource, edge);
        if (i < wait->required ? edge != NULL : resource != 0 && edge == NULL)
            return i >= wait->required;
    }
    return wait->required != 0 && wait->required == wait->count;
}

/* A wait that is only behind a circle is not refused, since one in the circle will be. */
static bool closes_circle(pl_wait *root)
{
    pl_wait *last = NULL;
    if (root->edge_count == 0 || !find_waits(root, &last, true))
        return false;
    for (bool again = true; again;) {
        again = false;
        for (pl_wait *wait = last; wait != NULL; wait = wait->found_before) {
            if (wait->stuck && may_end(wait)) {
                wait->stuck = false;
                again = true;
            }
        }
    }
    return root->stuck && find_waits(root, &last, false);
}

int pl_wait_enter(pl_wait *wait)
{
    const size_t most = list_holds(PL_HOLD_WORK, NULL) + (wait->bar != NULL);
    const bool few = most <= sizeof wait->few_edges / sizeof *wait->few_edges;
    wait->edges = few ? wait->few_edges : calloc(most, sizeof *wait->edges);
    if (wait->edges == NULL)
        return pl_fail_memory();
    wait->edge_count =
        add_holds(wait->bar, PL_HOLD_WORK, wait->edges, list_holds(PL_HOLD_WORK, wait->edges));
    wait->stamp = pl_fork_stamp();
    for (size_t i = 0; i < wait->edge_count; i++) {
        pl_wait_edge *edge = &wait->edges[i];
        edge_list *bucket = bucket_of(edge->hold->resource);
        edge->holder = wait;
        LIST_INSERT_HEAD(bucket, edge, link);
    }
    const bool refused = closes_circle(wait);
    /* A wait that will end by itself keeps nobody stuck. */
    if (refused || !wait->endless)
        pl_wait_leave(wait);
    return refused ? PLAIT_EDEADLOCK : PLAIT_OK;
}

void pl_wait_leave(pl_wait *wait)
{
    for (size_t i = 0; i < wait->edge_count && wait->stamp == pl_fork_stamp(); i++)
        LIST_REMOVE(&wait->edges[i], link);
    if (wait->edges != wait->few_edges)
        free(wait->edges);
    wait->edges = NULL;
    wait->edge_count = 0;
}

int pl_wait_run(pl_wait *wait, double since, bool (*attempt)(void *), void *argument)
{
    pl_hold *const work = pl_hold_work();
    bool stalled = false;
    int code = PLAIT_OK;
    /* It enters anew each time, since a wait of an earlier kind may have closed a circle. */
    for (bool over = false;; over = attempt(argument)) {
        pl_global_lock(PL_GLOBAL_WAITS);
        pl_wait_leave(wait);
        if (!over && wait->endless)
            code = pl_wait_enter(wait);
        pl_global_unlock(PL_GLOBAL_WAITS);
        if (over || code != PLAIT_OK)
            break;
        if (work != NULL && work->on_stall != NULL && !stalled &&
            pl_now() - since >= PL_STALL_TIME) {
            stalled = true;
            work->on_stall(work, true);
        }
    }
    if (stalled)
        work->on_stall(work, false);
    return code;
}
