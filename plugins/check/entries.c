/* One function, run through every entry point. */
#include "check.h"

enum { ITEMS = 4 };

static _Alignas(CHECK_ITEM_SIZE) char inputs[ITEMS][CHECK_ITEM_SIZE];
static _Alignas(CHECK_ITEM_SIZE) char outputs[ITEMS][CHECK_ITEM_SIZE];

static plait_job with_arrays(plait_job job)
{
    job.count = ITEMS;
    job.in = inputs;
    job.out = outputs;
    job.in_size = job.out_size = CHECK_ITEM_SIZE;
    return job;
}

static int by_map(plait_job job)
{
    job = with_arrays(job);
    return plait_map(&job);
}

static void ignore_progress(const plait_progress *progress, void *unused)
{
    (void)progress, (void)unused;
}

static int by_watched_map(plait_job job)
{
    job.on_progress = ignore_progress;
    return by_map(job);
}

/* An item of an odd size comes before each of the others. */
static plait_bytes varying(size_t index)
{
    return (plait_bytes){inputs[index], index % 2 == 0 ? 3 : CHECK_ITEM_SIZE};
}

static int by_map_of_bytes(plait_job job)
{
    plait_bytes items[ITEMS];
    for (size_t i = 0; i < ITEMS; i++)
        items[i] = varying(i);
    job.count = ITEMS;
    job.in_bytes = items;
    return plait_map(&job);
}

static int by_reduce(plait_job job)
{
    job = with_arrays(job);
    job.combine = job.fn;
    return plait_reduce(&job);
}

static int feed_item(plait_feed *feed, void *unused)
{
    (void)unused;
    if (feed->index >= ITEMS)
        return PLAIT_END;
    feed->data = varying(feed->index).data;
    feed->size = varying(feed->index).size;
    return PLAIT_OK;
}

static int drop_result(const plait_result *result, void *unused)
{
    (void)result, (void)unused;
    return 0;
}

static int by_stream(plait_job job)
{
    job.source = feed_item;
    job.sink = drop_result;
    job.out_size = CHECK_ITEM_SIZE;
    return plait_stream(&job);
}

static int is_root(void *node, void *unused)
{
    (void)unused;
    return node == outputs;
}

static int next_leaf(void *root, plait_child *child, void *unused)
{
    (void)root, (void)unused;
    child->node = inputs[child->index % ITEMS];
    return child->index < ITEMS ? PLAIT_OK : PLAIT_END;
}

static int encode(void *leaf, plait_bytes *item, void *unused)
{
    (void)unused;
    *item = (plait_bytes){leaf, CHECK_ITEM_SIZE};
    return 0;
}

static int make(void *node, void **made, void *unused)
{
    (void)unused;
    *made = node;
    return 0;
}

static int decode(void *leaf, const plait_result *result, void **made, void *unused)
{
    (void)result;
    return make(leaf, made, unused);
}

static int attach(void *made, plait_bytes key, void *child, void *unused)
{
    (void)made, (void)key, (void)child, (void)unused;
    return 0;
}

static int by_tree(plait_job job)
{
    const plait_tree tree = {.is_branch = is_root,
                             .next = next_leaf,
                             .encode = encode,
                             .decode = decode,
                             .make = make,
                             .attach = attach};
    void *result = NULL;
    return plait_map_tree(&job, &tree, outputs, &result);
}

static int await(int code, plait_future *const *future)
{
    if (code == PLAIT_OK)
        code = plait_future_get(*future, NULL);
    plait_future_free(*future);
    return code;
}

static int by_submit(plait_job job)
{
    job.in = inputs;
    job.in_size = job.out_size = CHECK_ITEM_SIZE;
    plait_future *future = NULL;
    return await(plait_submit(&future, &job), &future);
}

static int by_started_map(plait_job job)
{
    job = with_arrays(job);
    plait_future *future = NULL;
    return await(plait_map_start(&future, &job), &future);
}

static int run_half(void *context)
{
    const plait_job *job = context;
    return job->fn(&(plait_call){.arg = job->arg});
}

static int by_halves(plait_job job)
{
    return plait_both(run_half, &job, &job);
}

void check_every_entry(plait_fn *fn, const void *arg, size_t arg_size, const char *when)
{
    static const struct {
        const char *name;
        int (*run)(plait_job job);
    } entries[] = {{"plait_map", by_map},
                   {"plait_map with on_progress", by_watched_map},
                   {"plait_map with in_bytes", by_map_of_bytes},
                   {"plait_reduce", by_reduce},
                   {"plait_stream", by_stream},
                   {"plait_map_tree", by_tree},
                   {"plait_submit", by_submit},
                   {"plait_map_start", by_started_map},
                   {"plait_both", by_halves}};
    for (size_t i = 0; i < CHECK_COUNT(entries); i++) {
        check_case("%s, %s", entries[i].name, when);
        check_code(entries[i].run((plait_job){.fn = fn, .arg = arg, .arg_size = arg_size}),
                   PLAIT_OK, "the job");
    }
}
