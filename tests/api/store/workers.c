/* The store in the items of maps. */
#include "support/futures.h"

enum { ITEMS = 64 };

typedef struct tally {
    atomic_uint made;
    atomic_uint destroyed;
    gate gate;
} tally;

/* Shared with every worker, and set before the first is started. */
static tally *counts;

static void start_counting(void)
{
    counts = test_shared(sizeof *counts);
}

TestSuite(store_workers, .init = start_counting, .timeout = 120);

static int init(void **value, void *context)
{
    (void)context;
    *value = (void *)(intptr_t)gettid();
    counts->made++;
    return 0;
}

static void destroy(void *value)
{
    (void)value;
    test_signal(&counts->destroyed);
}

/* Gives the thread that made the object, as seen from this one. `arg` has the flags. */
static int find_maker(const plait_call *call)
{
    const plait_recipe recipe = {
        .name = "model", .init = init, .destroy = destroy, .flags = *(const unsigned *)call->arg};
    const plait_object *object;
    if (plait_store_get(NULL, &recipe, &object) != PLAIT_OK)
        return PLAIT_EFAILED;
    *(pid_t *)call->out = (pid_t)(intptr_t)object->value;
    plait_store_release(object);
    if (recipe.flags == PLAIT_STORE_PER_WORKER && *(pid_t *)call->out != gettid())
        return plait_fail(call, "this is another thread's object");
    return 0;
}
PLAIT_TASK(find_maker);

static pid_t makers[ITEMS];

static void map_with(unsigned flags)
{
    assert_ok(plait_map(&(plait_job){.fn = find_maker,
                                     .count = ITEMS,
                                     .out = makers,
                                     .out_size = sizeof *makers,
                                     .arg = &flags,
                                     .arg_size = sizeof flags}));
}

static void make_here(unsigned flags)
{
    pid_t maker;
    assert_ok(find_maker(&(plait_call){.arg = &flags, .out = &maker}));
}

Test(store_workers, objects_last_across_maps_on_teams)
{
    EACH_BACKEND(name, test_teams, "workers=3")
    for (int i = 0; i < 3; i++)
        map_with(0);
    cr_assert_eq(counts->made, 1);
    cr_assert_eq(counts->destroyed, 0);
}

Test(store_workers, objects_last_across_maps_on_warm_workers)
{
    PLAIT_SCOPE("backend=fork fork.warm=yes workers=2");
    for (int i = 0; i < 10; i++)
        map_with(0);
    cr_assert(counts->made == 1 || counts->made == 2, "%u were made", counts->made);
    cr_assert_eq(counts->destroyed, 0);
}

Test(store_workers, a_worker_that_ends_normally_destroys_what_it_made)
{
    PLAIT_SCOPE("backend=fork workers=3");
    map_with(0);
    cr_assert_geq(counts->made, 1);
    cr_assert(test_await(&counts->destroyed, counts->made));
}

Test(store_workers, no_two_workers_share_an_object_per_worker)
{
    EACH_BACKEND(name, test_backends, "workers=3")
    {
        map_with(PLAIT_STORE_PER_WORKER);
        plait_store_remove(NULL, "model", 0); /* of threads; a forked worker took its own along */
        cr_assert(test_await(&counts->destroyed, counts->made), "on %s", name);
    }
}

Test(store_workers, a_forked_worker_neither_uses_nor_destroys_its_parents_object)
{
    PLAIT_SCOPE("backend=fork workers=1");
    make_here(0);
    map_with(0);
    cr_assert_neq(makers[0], gettid());
    cr_assert(test_await(&counts->destroyed, 1));
    cr_assert_eq(counts->made, 2);
    cr_assert_eq(counts->destroyed, 1);
}

Test(store_workers, a_forked_worker_uses_an_inheritable_object_and_leaves_it_whole)
{
    PLAIT_SCOPE("backend=fork workers=2");
    make_here(PLAIT_STORE_INHERIT);
    map_with(PLAIT_STORE_INHERIT);
    cr_assert_eq(makers[ITEMS - 1], gettid());
    cr_assert_eq(counts->made, 1);
    cr_assert_eq(counts->destroyed, 0);
}

static int get_model(void *initializer)
{
    const plait_recipe recipe = {
        .name = "model", .init = (plait_init_fn *)initializer, .flags = PLAIT_STORE_INHERIT};
    const plait_object *object;
    const int code = plait_store_get(NULL, &recipe, &object);
    plait_store_release(object);
    return code;
}

static int init_slowly(void **value, void *context)
{
    gate_pass(&counts->gate);
    return init(value, context);
}

Test(store_workers, a_forked_worker_does_not_wait_for_its_parents_initializer)
{
    PLAIT_SCOPE("backend=fork workers=2");
    side maker;
    side_start(&maker, get_model, init_slowly);
    gate_await(&counts->gate, 1);
    map_with(PLAIT_STORE_INHERIT);
    gate_open(&counts->gate);
    assert_ok(side_join(&maker));
}

static int ask_for_model(const plait_call *call)
{
    return get_model(init) == PLAIT_EDEADLOCK ? 0 : plait_fail(call, "it was not refused");
}

static int init_by_map(void **value, void *context)
{
    *value = context;
    return plait_map(&(plait_job){.fn = ask_for_model, .count = 5000});
}

Test(store_workers, the_items_of_an_initializer_cannot_ask_for_its_id)
{
    EACH_BACKEND(name, test_backends, "workers=3")
    {
        assert_ok(get_model(init_by_map));
        assert_ok(plait_store_remove(NULL, "model", 0));
    }
}

static int make_and_exit(void *unused)
{
    (void)unused;
    pid_t maker;
    exit(find_maker(&(plait_call){.arg = &(unsigned){0}, .out = &maker}));
}

Test(store_workers, exit_destroys_what_is_left)
{
    assert_ok(in_child(make_and_exit, NULL));
    cr_assert_eq(counts->made, 1);
    cr_assert_eq(counts->destroyed, 1);
}

static int release_inherited_hold(const plait_call *call)
{
    plait_store_release(*(const plait_object *const *)call->arg);
    return 0;
}

Test(store_workers, a_child_does_not_destroy_what_its_parent_has_removed_and_still_holds)
{
    const plait_object *object;
    assert_ok(
        plait_store_get(NULL, &(plait_recipe){.id = 1, .init = init, .destroy = destroy}, &object));
    assert_ok(plait_store_remove(NULL, NULL, 1));
    PLAIT_SCOPE("backend=fork");
    assert_ok(plait_map(&(plait_job){.fn = release_inherited_hold, .count = 1, .arg = &object}));
    cr_assert_eq(counts->destroyed, 0);
    plait_store_release(object);
    cr_assert_eq(counts->destroyed, 1);
}
