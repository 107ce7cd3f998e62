#include "job/fold.h"

#include "base/error.h"
#include "common/memory.h"

#include <stdlib.h>
#include <string.h>

#define ROW_BYTES ((size_t)2048)
/* A row is first joined after two values, so that a `combine` that fails stops the job early. */
#define SPAN_GROWTH 16U
#define SLAB_BYTES ((size_t)4096)
#define BUCKETS_A_WORKER 4U
#define OUTBOX_BYTES ((size_t)504)
#define SPARES 4U
#define KEPT_BYTES ((size_t)4 << 20)

/* A node in the table. A failed one takes its place too, or its siblings would pile up. */
typedef struct partial {
    struct partial *next;
    pl_fold *owner;
    size_t node;
    unsigned level;
    bool good;
    const char *value; /* `copy`, or its place in the owner's row */
    char copy[];
} partial;

/* A node in an outbox. */
typedef struct parcel {
    size_t node;
    unsigned level;
    bool good;
    char value[];
} parcel;

typedef struct outbox {
    _Alignas(PL_CACHE_LINE) struct outbox *next;
    _Alignas(PL_CACHE_LINE) size_t used;
    char parcels[OUTBOX_BYTES];
} outbox;

typedef struct bucket {
    _Alignas(PL_CACHE_LINE) pl_spin lock;
    partial *partials;
    _Alignas(
        PL_CACHE_LINE) pl_fold *_Atomic idle; /* that of the worker with this bucket's number */
} bucket;

typedef struct shape {
    size_t size;    /* of a value */
    size_t width;   /* of a row, in values: a power of two */
    size_t levels;  /* the last one has the root */
    size_t buckets; /* a power of two */
} shape;

/* Memory that lasts as long as the table. */
typedef struct slab {
    _Alignas(PL_CACHE_LINE) struct slab *next;
} slab;

typedef struct pl_partials {
    shape shape;
    slab *_Atomic slabs;
    outbox *_Atomic outboxes;
    atomic_size_t bytes;
    _Alignas(PL_CACHE_LINE) bool empty;
    bucket buckets[];
} pl_partials;

/* It holds the nodes from `first` up to `next`, and is joined when it has reached `end`. */
typedef struct row {
    size_t first;
    size_t next;
    size_t end;
    size_t span;
    char *values;
} row;

struct pl_fold {
    outbox outbox;
    pl_executor *executor;
    pl_partials *table;
    bucket *home;
    shape shape;
    bool posts; /* to its outbox */
    partial *unused;
    partial *_Atomic returned; /* by whoever took them from the table */
    row rows[];
};

/* The tables of recent reductions, so that repeated ones allocate nothing. */
static pl_partials *_Atomic spares[SPARES];

static pl_partials *_Atomic *spare_for(const shape *wanted)
{
    return &spares[((wanted->size * UINT64_C(0x9e3779b97f4a7c15) >> 32) + wanted->levels) % SPARES];
}

static void *allocate(pl_partials *table, pl_job *job, size_t size)
{
    slab *made = pl_malloc_aligned(sizeof *made + size);
    if (made == NULL) {
        pl_job_check(job, pl_fail_memory());
        return NULL;
    }
    made->next = atomic_exchange(&table->slabs, made);
    atomic_fetch_add(&table->bytes, size);
    return made + 1;
}

static partial *new_partial(pl_fold *fold)
{
    if (fold->unused == NULL)
        fold->unused = atomic_exchange(&fold->returned, NULL);
    if (fold->unused == NULL) {
        const size_t size = pl_round_up(sizeof(partial) + fold->shape.size, PL_CACHE_LINE);
        const size_t count = pl_divide_up(SLAB_BYTES, size);
        char *memory = allocate(fold->table, fold->executor->job, count * size);
        if (memory == NULL)
            return NULL;
        for (size_t i = 0; i < count; i++) {
            partial *fresh = (void *)(memory + i * size);
            *fresh = (partial){.next = fold->unused, .owner = fold};
            fold->unused = fresh;
        }
    }
    partial *taken = fold->unused;
    fold->unused = taken->next;
    return taken;
}

static void free_partial(pl_fold *fold, partial *old)
{
    pl_fold *owner = old->owner;
    if (owner == fold) {
        old->next = fold->unused;
        fold->unused = old;
        return;
    }
    old->next = atomic_load(&owner->returned);
    while (!atomic_compare_exchange_weak(&owner->returned, &old->next, old))
        continue;
}

/* Takes that node from the table. If it is not there, leaves its sibling `ours`, if any. */
static partial *exchange(const pl_fold *fold, unsigned level, size_t node, partial *ours)
{
    const uint64_t hash = ((uint64_t)(node / 2) * 64 + level) * 0x9e3779b97f4a7c15U;
    bucket *place = &fold->table->buckets[(hash >> 40) & (fold->shape.buckets - 1)];
    pl_spin_lock(&place->lock);
    partial **link = &place->partials;
    while (*link != NULL && ((*link)->node != node || (*link)->level != level))
        link = &(*link)->next;
    partial *found = *link;
    *link = found != NULL ? found->next : ours;
    pl_spin_unlock(&place->lock);
    return found;
}

static inline char *value_of(const pl_fold *fold, unsigned level, size_t node)
{
    return fold->rows[level].values + (node & (fold->shape.width - 1)) * fold->shape.size;
}

static inline size_t parcel_size(const pl_fold *fold)
{
    return pl_round_up(sizeof(parcel) + fold->shape.size, _Alignof(parcel));
}

/* False if the outbox has no room. */
static bool post(pl_fold *fold, unsigned level, size_t node, bool good)
{
    outbox *box = &fold->outbox;
    if (parcel_size(fold) > OUTBOX_BYTES - box->used)
        return false;
    parcel *ours = (void *)(box->parcels + box->used);
    *ours = (parcel){.node = node, .level = level, .good = good};
    if (good)
        memcpy(ours->value, value_of(fold, level, node), fold->shape.size);
    box->used += parcel_size(fold);
    return true;
}

/* Returns the node's sibling from the table, or leaves the node there or in the outbox. */
static partial *meet(pl_fold *fold, unsigned level, size_t node, bool good)
{
    if (fold->posts && post(fold, level, node, good))
        return NULL;
    partial *sibling = exchange(fold, level, node ^ 1, NULL);
    partial *ours = sibling == NULL ? new_partial(fold) : NULL;
    if (ours == NULL)
        return sibling;
    *ours = (partial){.owner = fold, .node = node, .level = level, .good = good};
    ours->value = value_of(fold, level, node);
    /* Where the row has room for the whole level, no other node will take its place. */
    const bool stays = fold->executor->job->items.calls >> level <= fold->shape.width &&
                       fold->shape.size > PL_CACHE_LINE;
    if (good && !stays)
        ours->value = memcpy(ours->copy, ours->value, fold->shape.size);
    sibling = exchange(fold, level, node ^ 1, ours);
    if (sibling != NULL)
        free_partial(fold, ours);
    return sibling;
}

static void fail_node(pl_fold *fold, unsigned level, size_t node)
{
    for (partial *sibling; (sibling = meet(fold, level, node, false)) != NULL; level++, node /= 2)
        free_partial(fold, sibling);
}

/* For a node at one end of its row: brings its sibling there, or else sees to the node. */
static bool fetch_sibling(pl_fold *fold, unsigned level, size_t node)
{
    partial *sibling = meet(fold, level, node, true);
    if (sibling == NULL)
        return false;
    const bool good = sibling->good;
    if (good)
        memmove(value_of(fold, level, node ^ 1), sibling->value, fold->shape.size);
    free_partial(fold, sibling);
    if (!good)
        fail_node(fold, level + 1, node / 2);
    return good;
}

/* Makes `count` nodes of `level`, from `node` on, out of the pairs at `in`. Returns how many it
 * made before one failed. */
static size_t combine(const pl_fold *fold, unsigned level, size_t node, size_t count,
                      const char *in, char *out)
{
    pl_executor *executor = fold->executor;
    pl_job *job = executor->job;
    if (atomic_load_explicit(&job->stop_mark, memory_order_relaxed) == PLAIT_NOTE_CANCEL)
        return 0;
    /* An item, or a node below one of these, has the same index. */
    if (executor->reason != NULL)
        plait_error_free(atomic_exchange(&executor->reason, NULL));
    const size_t size = fold->shape.size;
    const size_t step = job->spec.batch << level;
    plait_fn *const fn = job->spec.combine;
    plait_call *call = &executor->call;
    call->in_size = size;
    call->index = job->items.index + node * step;
    call->count = 2;
    call->attempt = 0;
    uint64_t mark = pl_self.errors;
    atomic_store_explicit(&executor->dirty, 0, memory_order_relaxed);
    for (const char *const end = out + count * size; out != end;
         in += 2 * size, out += size, call->index += step) {
        call->in = in;
        call->out = out;
        const int value = fn(call);
        const unsigned dirty = atomic_load_explicit(&executor->dirty, memory_order_relaxed);
        if (__builtin_expect(((unsigned)value | dirty) == 0, 1))
            continue;
        pl_tidy_context();
        if (value != 0 || executor->forced_code != PLAIT_OK) {
            const size_t made = count - (size_t)(end - out) / size;
            const size_t items = pl_items_before(job, &job->items, (node + made + 1) << level) -
                                 (node + made) * step;
            pl_job_blame(job, pl_call_error(executor, value, mark, items, "could not be combined"));
            return made;
        }
        mark = pl_self.errors;
        atomic_store_explicit(&executor->dirty, 0, memory_order_relaxed);
    }
    return count;
}

static void join_row(pl_fold *fold, unsigned level);

static inline char *slot(pl_fold *fold, unsigned level, size_t node)
{
    row *ours = &fold->rows[level];
    if (ours->first != ours->next && ours->next != node)
        join_row(fold, level);
    if (ours->first == ours->next) {
        ours->first = ours->next = node;
        ours->end = (node | (ours->span - 1)) + 1;
    }
    return value_of(fold, level, node);
}

static inline void advance(pl_fold *fold, unsigned level, size_t next)
{
    row *ours = &fold->rows[level];
    ours->next = next;
    if (next == ours->end) {
        ours->span = pl_min(ours->span * SPAN_GROWTH, fold->shape.width);
        join_row(fold, level);
    }
}

/* Empties a row into the one above it, and the table. */
static void join_row(pl_fold *fold, unsigned level)
{
    row *ours = &fold->rows[level];
    size_t first = ours->first;
    size_t next = ours->next;
    ours->first = next;
    if (first % 2 != 0)
        first = fetch_sibling(fold, level, first) ? first - 1 : first + 1;
    if (next % 2 != 0)
        next = fetch_sibling(fold, level, next - 1) ? next + 1 : next - 1;
    for (size_t parent = first / 2; parent < next / 2;) {
        char *out = slot(fold, level + 1, parent);
        const size_t count = pl_min(next / 2, ours[1].end) - parent;
        const size_t made =
            combine(fold, level + 1, parent, count, value_of(fold, level, 2 * parent), out);
        parent += made;
        advance(fold, level + 1, parent);
        if (made < count)
            fail_node(fold, level + 1, parent++);
    }
}

void *pl_fold_slot(pl_fold *fold, size_t call)
{
    return slot(fold, 0, call);
}

size_t pl_fold_end(const pl_fold *fold)
{
    return fold->rows[0].end;
}

void pl_fold_advance(pl_fold *fold, size_t end)
{
    advance(fold, 0, end);
}

void pl_fold_push(pl_fold *fold, size_t call, bool good)
{
    if (good)
        advance(fold, 0, call + 1);
    else
        fail_node(fold, 0, call);
}

static pl_fold *new_fold(pl_job *job)
{
    const shape *wanted = &job->partials->shape;
    const size_t head = pl_round_up(sizeof(pl_fold) + wanted->levels * sizeof(row), PL_CACHE_LINE);
    const size_t row_size = pl_round_up(wanted->width * wanted->size, PL_CACHE_LINE);
    pl_fold *fold = allocate(job->partials, job, head + wanted->levels * row_size);
    if (fold == NULL)
        return NULL;
    *fold = (pl_fold){.table = job->partials, .shape = *wanted};
    for (size_t i = 0; i < wanted->levels; i++)
        fold->rows[i] = (row){.values = (char *)fold + head + i * row_size};
    fold->outbox.next = atomic_exchange(&job->partials->outboxes, &fold->outbox);
    return fold;
}

pl_fold *pl_fold_take(pl_executor *executor)
{
    pl_partials *table = executor->job->partials;
    /* An executor with no cursor is the calling thread, which folds other workers' results. */
    const size_t worker = executor->cursor != NULL ? executor->call.worker : 0;
    bucket *home = &table->buckets[worker & (table->shape.buckets - 1)];
    pl_fold *fold = atomic_exchange(&home->idle, NULL);
    if (fold == NULL && (fold = new_fold(executor->job)) == NULL)
        return NULL;
    fold->executor = executor;
    fold->home = home;
    fold->posts = executor->job->brief;
    for (size_t level = 0; level < fold->shape.levels; level++)
        fold->rows[level].span = fold->posts ? fold->shape.width : 2;
    pl_prefetch_to_write(&fold->outbox.used);
    return fold;
}

void pl_fold_give_back(pl_fold *fold)
{
    for (unsigned level = 0; level < fold->shape.levels; level++) {
        row *ours = &fold->rows[level];
        if (ours->first != ours->next)
            join_row(fold, level);
    }
    atomic_store_explicit(&fold->home->idle, fold, memory_order_release);
}

static void empty_outbox(pl_fold *fold, outbox *box)
{
    for (size_t at = 0; at < box->used; at += parcel_size(fold)) {
        const parcel *theirs = (const void *)(box->parcels + at);
        if (!theirs->good) {
            fail_node(fold, theirs->level, theirs->node);
            continue;
        }
        memcpy(slot(fold, theirs->level, theirs->node), theirs->value, fold->shape.size);
        advance(fold, theirs->level, theirs->node + 1);
    }
    if (box->used > 0)
        box->used = 0;
}

void pl_fold_gather(pl_fold *fold)
{
    outbox *const first = fold->table->outboxes;
    for (const outbox *box = first; box != NULL; box = box->next)
        for (size_t line = PL_CACHE_LINE; line < sizeof *box / 2; line += PL_CACHE_LINE)
            __builtin_prefetch((const char *)box + line);
    fold->posts = false;
    for (outbox *box = first; box != NULL; box = box->next)
        empty_outbox(fold, box);
}

/* The table now holds one node for each bit of the number of calls. */
void pl_fold_finish(pl_fold *fold)
{
    pl_job *job = fold->executor->job;
    const size_t calls = job->items.calls;
    const size_t size = fold->shape.size;
    const char *joined = NULL;
    for (size_t bits = calls; bits != 0; bits &= bits - 1) {
        const unsigned level = (unsigned)__builtin_ctzll(bits);
        const size_t node = (calls >> level) - 1;
        partial *root = exchange(fold, level, node, NULL);
        if (root == NULL || !root->good)
            return;
        const char *value = root->value;
        free_partial(fold, root); /* nothing here uses it again */
        if (joined != NULL) {
            char *pair = fold->rows[level].values;
            memcpy(pair + size, joined, size);
            memmove(pair, value, size);
            if (combine(fold, level + 1, node / 2, 1, pair, fold->rows[0].values) == 0)
                return;
        }
        joined = joined != NULL ? fold->rows[0].values : value;
    }
    fold->table->empty = true;
    if (joined != NULL && !pl_job_stopped(job)) {
        memcpy(job->spec.out, joined, size);
        job->spec.cancel = NULL; /* `out` is written, so a cancel must not fail the job now */
    }
}

static void free_table(pl_partials *table)
{
    for (slab *next, *old = table != NULL ? table->slabs : NULL; old != NULL; old = next) {
        next = old->next;
        free(old);
    }
    free(table);
}

static size_t bit_length(size_t number)
{
    return (size_t)(64 - __builtin_clzll(number | 1));
}

bool pl_partials_open(pl_job *job)
{
    const size_t size = job->spec.out_size;
    const size_t levels = bit_length(job->items.calls);
    const shape wanted = {.size = size,
                          .width = (size_t)1 << pl_min(bit_length(ROW_BYTES / 2 / size), levels),
                          .levels = levels,
                          .buckets = (size_t)1 << bit_length(BUCKETS_A_WORKER * job->workers - 1)};
    pl_partials *table = atomic_exchange(spare_for(&wanted), NULL);
    if (table == NULL || memcmp(&table->shape, &wanted, sizeof wanted) != 0) {
        free_table(table);
        const size_t bytes = sizeof *table + wanted.buckets * sizeof(bucket);
        table = size <= PTRDIFF_MAX / 4 / levels ? pl_malloc_aligned(bytes) : NULL;
        if (table == NULL)
            return pl_job_check(job, pl_fail_memory());
        memset(table, 0, bytes);
        table->shape = wanted;
    }
    table->empty = false;
    job->partials = table;
    return true;
}

void pl_partials_close(pl_job *job)
{
    pl_partials *table = job->partials;
    job->partials = NULL;
    const bool kept = table->empty && table->bytes <= KEPT_BYTES;
    free_table(kept ? atomic_exchange(spare_for(&table->shape), table) : table);
}
