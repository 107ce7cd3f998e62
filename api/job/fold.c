#include "job/fold.h"

#include "base/error.h"
#include "common/memory.h"

#include <stdlib.h>
#include <string.h>

#define BUCKETS 128U
/* A run's nodes rise in level and then fall. */
#define DEEPEST (2 * 64 + 1)

typedef struct node {
    size_t first;
    size_t calls;
    bool good; /* a failed call's node still takes its place, or its siblings would pile up */
} node;

typedef struct partial {
    struct partial *next;
    node node;
    char value[];
} partial;

typedef struct pl_partials {
    pl_spin lock;
    partial *buckets[BUCKETS];
} pl_partials;

struct pl_fold {
    pl_executor *executor;
    size_t size; /* of a value */
    size_t depth;
    node nodes[DEEPEST];
    _Alignas(PL_CACHE_LINE) char values[]; /* one for `combine` to write, then the stack */
};

static char *value_at(pl_fold *fold, size_t depth)
{
    return fold->values + (depth + 1) * fold->size;
}

/* Replaces the top two nodes by their join. */
static void join_top(pl_fold *fold)
{
    pl_executor *executor = fold->executor;
    pl_job *job = executor->job;
    const node right = fold->nodes[--fold->depth];
    node *left = &fold->nodes[fold->depth - 1];
    left->calls += right.calls;
    left->good = left->good && right.good && job->stop_mark != PLAIT_NOTE_CANCEL;
    if (!left->good)
        return;

    char *pair = value_at(fold, fold->depth - 1);
    const size_t before = left->first * job->spec.batch;
    plait_call *call = &executor->call;
    call->in = pair;
    call->in_size = fold->size;
    call->out = fold->values;
    call->index = job->items.index + before;
    call->count = 2;
    call->attempt = 0;
    /* An item, or a node below this one, has the same index. */
    if (executor->reason != NULL)
        plait_error_free(atomic_exchange(&executor->reason, NULL));
    const uint64_t mark = pl_self.errors;
    const int value = job->spec.combine(call);
    pl_tidy_context();
    left->good = value == 0 && executor->forced_code == PLAIT_OK;
    if (left->good) {
        memcpy(pair, fold->values, fold->size);
        return;
    }
    const size_t count = pl_items_before(job, &job->items, left->first + left->calls) - before;
    pl_job_blame(job, pl_call_error(executor, value, mark, count, "could not be combined"));
}

static partial **find(pl_partials *partials, size_t first, size_t calls)
{
    partial **link =
        &partials->buckets[((uint64_t)(2 * first + calls) * 0x9e3779b97f4a7c15U) >> 57];
    while (*link != NULL && ((*link)->node.first != first || (*link)->node.calls != calls))
        link = &(*link)->next;
    return link;
}

static partial *take(pl_partials *partials, size_t first, size_t calls)
{
    partial **link = find(partials, first, calls);
    partial *found = *link;
    if (found != NULL)
        *link = found->next;
    return found;
}

static void push_partial(pl_fold *fold, const partial *from)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every root is in the table by then */
    fold->nodes[fold->depth] = from->node;
    memcpy(value_at(fold, fold->depth++), from->value, fold->size);
}

/* Moves the top node to the table; or, if its sibling is there, replaces it by their parent. */
static void share_top(pl_fold *fold)
{
    pl_job *job = fold->executor->job;
    const node top = fold->nodes[--fold->depth];
    partial *ours = malloc(sizeof *ours + fold->size);
    if (ours == NULL) {
        pl_job_check(job, pl_fail_memory());
        return;
    }
    *ours = (partial){.node = top};
    memcpy(ours->value, value_at(fold, fold->depth), fold->size);

    pl_spin_lock(&job->partials->lock);
    partial *sibling = take(job->partials, top.first ^ top.calls, top.calls);
    if (sibling == NULL)
        *find(job->partials, top.first, top.calls) = ours;
    pl_spin_unlock(&job->partials->lock);
    if (sibling == NULL)
        return;

    const bool ours_is_left = top.first < sibling->node.first;
    push_partial(fold, ours_is_left ? ours : sibling);
    push_partial(fold, ours_is_left ? sibling : ours);
    free(ours);
    free(sibling);
    join_top(fold);
}

static void share_all(pl_fold *fold)
{
    while (fold->depth > 0)
        share_top(fold);
}

pl_fold *pl_fold_new(pl_executor *executor)
{
    const pl_job *job = executor->job;
    const size_t values = 2 * (size_t)(64 - __builtin_clzll(job->items.calls | 1)) + 3;
    const bool fits = job->spec.out_size <= PTRDIFF_MAX / values;
    pl_fold *fold = fits ? pl_malloc_aligned(sizeof *fold + values * job->spec.out_size) : NULL;
    if (fold == NULL) {
        pl_job_check(executor->job, pl_fail_memory());
        return NULL;
    }
    fold->executor = executor;
    fold->size = job->spec.out_size;
    fold->depth = 0;
    return fold;
}

void pl_fold_free(pl_fold *fold)
{
    share_all(fold);
    free(fold);
}

void *pl_fold_slot(pl_fold *fold, size_t call)
{
    const node *top = &fold->nodes[pl_excess(fold->depth, 1)];
    if (fold->depth > 0 && top->first + top->calls != call)
        share_all(fold);
    return value_at(fold, fold->depth);
}

void pl_fold_push(pl_fold *fold, size_t call, bool good)
{
    fold->nodes[fold->depth++] = (node){call, 1, good};
    while (fold->depth >= 2) {
        const node *left = &fold->nodes[fold->depth - 2];
        if (left->calls != left[1].calls || (left->first & left->calls) != 0)
            break;
        join_top(fold);
    }
}

bool pl_partials_open(pl_job *job)
{
    job->partials = calloc(1, sizeof *job->partials);
    return job->partials != NULL || pl_job_check(job, pl_fail_memory());
}

/* The table now holds one node for each bit of the number of calls. */
void pl_fold_finish(pl_fold *fold)
{
    pl_job *job = fold->executor->job;
    for (size_t first = 0; first < job->items.calls;) {
        const size_t calls = (size_t)1 << (63 - __builtin_clzll(job->items.calls - first));
        push_partial(fold, *find(job->partials, first, calls));
        first += calls;
    }
    while (fold->depth > 1)
        join_top(fold);
    if (fold->depth == 1 && fold->nodes[0].good && !pl_job_stopped(job)) {
        memcpy(job->spec.out, value_at(fold, 0), fold->size);
        job->spec.cancel = NULL; /* too late: a job that fails leaves `out` alone */
    }
    fold->depth = 0;
}

void pl_partials_close(pl_job *job)
{
    for (size_t i = 0; i < BUCKETS; i++)
        for (partial *next, *left = job->partials->buckets[i]; left != NULL; left = next) {
            next = left->next;
            free(left);
        }
    free(job->partials);
    job->partials = NULL;
}
