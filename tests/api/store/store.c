/* The store within one process. */
#include "support/futures.h"

TestSuite(store, .timeout = 120);

typedef struct thing {
    atomic_uint made;
    atomic_uint destroyed;
    gate *gate;
    const plait_recipe *needs;
    int nested_code;
} thing;

static int use(void *recipe)
{
    const plait_object *object;
    const int code = plait_store_get(NULL, recipe, &object);
    plait_store_release(object);
    return code;
}

static int init(void **value, void *context)
{
    thing *self = context;
    if (self->gate != NULL)
        gate_pass(self->gate);
    if (self->needs != NULL)
        self->nested_code = use((void *)self->needs);
    self->made++;
    *value = self;
    return 0;
}

static void destroy(void *value)
{
    thing *self = value;
    if (self->needs != NULL)
        self->nested_code = use((void *)self->needs);
    self->destroyed++;
}

static plait_recipe recipe_of(uint64_t id, thing *self)
{
    return (plait_recipe){.id = id, .init = init, .destroy = destroy, .context = self};
}

static int remove_first(void *unused)
{
    (void)unused;
    return plait_store_remove(NULL, NULL, 1);
}

static thing first, second;

Test(store, makes_one_object_for_each_id_and_name)
{
    static thing things[5];
    char name[] = "model";
    plait_recipe recipes[] = {recipe_of(0, &things[0]), recipe_of(UINT64_MAX, &things[1]),
                              recipe_of(0, &things[2]), recipe_of(7, &things[3]),
                              recipe_of(0, &things[4])};
    recipes[2].name = recipes[3].name = name;
    recipes[4].name = "";
    for (size_t i = 0; i < 15; i++) {
        const plait_object *object;
        assert_ok(plait_store_get(NULL, &recipes[i % 5], &object));
        cr_assert_eq(object->value, &things[i % 5]);
        cr_assert_eq(things[i % 5].made, 1);
        plait_store_release(object);
    }
    name[0] = 'x';
    assert_ok(use(&(plait_recipe){.name = "model"}));
    assert_code(use(&(plait_recipe){.name = name}), PLAIT_ENOTFOUND);
}

Test(store, keeps_many_objects)
{
    for (uint64_t i = 0; i < 40000; i++) {
        plait_recipe recipe = recipe_of(i % 20000, &first);
        cr_assert_eq(use(&recipe), PLAIT_OK);
    }
    cr_assert_eq(first.made, 20000);
}

Test(store, callers_wait_for_one_initializer_while_other_ids_go_on)
{
    gate slow = {0};
    first.gate = &slow;
    plait_recipe recipe = recipe_of(1, &first), other = recipe_of(2, &second);
    side callers[4];
    for (size_t i = 0; i < 4; i++)
        side_start(&callers[i], use, &recipe);
    gate_await(&slow, 1);
    assert_ok(use(&other));
    assert_ok(plait_store_remove(NULL, NULL, 2));
    assert_blocked(&callers[3]);
    gate_open(&slow);
    for (size_t i = 0; i < 4; i++)
        assert_ok(side_join(&callers[i]));
    cr_assert_eq(slow.arrived, 1);
}

OWN_FRAME static int fail_once(void **value, void *context)
{
    return first.made++ == 0 ? plait_fail(NULL, "no such model") : init(value, context);
}

Test(store, a_failure_is_kept_until_the_id_is_removed)
{
    plait_recipe recipe = recipe_of(1, &second);
    recipe.init = fail_once;
    for (int i = 0; i < 2; i++) {
        assert_code(use(&recipe), PLAIT_EFAILED);
        assert_message("the initializer of object 1 failed: no such model");
        assert_contains(plait_error_trace(plait_last_error()), "fail_once");
    }
    side other;
    side_start(&other, use, &recipe);
    assert_code(side_join(&other), PLAIT_EFAILED);
    cr_assert_eq(first.made, 1);
    assert_ok(remove_first(NULL));
    assert_ok(use(&recipe));
    cr_assert_eq(second.destroyed, 0);
}

Test(store, remove_waits_for_a_running_initializer)
{
    gate slow = {0};
    first.gate = &slow;
    plait_recipe recipe = recipe_of(1, &first);
    side maker, remover;
    side_start(&maker, use, &recipe);
    gate_await(&slow, 1);
    side_start(&remover, remove_first, NULL);
    assert_blocked(&remover);
    gate_open(&slow);
    assert_ok(side_join(&remover));
    assert_ok(side_join(&maker));
    cr_assert_eq(first.destroyed, 1);
}

Test(store, an_object_outlives_its_removal_until_the_last_user_lets_go)
{
    const plait_recipe recipe = recipe_of(1, &first), again = recipe_of(1, &second);
    const plait_object *held[3];
    assert_ok(plait_store_get(NULL, &recipe, &held[0]));
    assert_ok(plait_store_get(NULL, &recipe, &held[1]));
    assert_ok(remove_first(NULL));
    assert_ok(plait_store_get(NULL, &again, &held[2]));
    cr_assert_eq(held[2]->value, &second);
    plait_store_release(held[0]);
    cr_assert_eq(first.destroyed, 0);
    cr_assert_eq(held[1]->value, &first);
    plait_store_release(held[1]);
    cr_assert_eq(first.destroyed, 1);
    plait_store_release(held[2]);
    cr_assert_eq(second.destroyed, 0);
}

Test(store, a_destructor_runs_outside_the_lock)
{
    plait_recipe recipe = recipe_of(1, &first), other = recipe_of(2, &second);
    assert_ok(use(&recipe));
    first.needs = &other;
    assert_ok(remove_first(NULL));
    cr_assert_eq(second.made, 1);
}

Test(store, removing_an_unknown_id_is_an_error)
{
    assert_code(plait_store_remove(NULL, "ghost", 0), PLAIT_ENOTFOUND);
    assert_message("\"ghost\"");
}

Test(store, an_initializer_may_use_other_ids_but_not_its_own)
{
    plait_recipe outer = recipe_of(1, &first), inner = recipe_of(2, &second);
    first.needs = &inner;
    second.needs = &outer;
    assert_ok(use(&outer));
    assert_ok(first.nested_code);
    assert_code(second.nested_code, PLAIT_EDEADLOCK);
    first.needs = second.needs = NULL;
}

Test(store, initializers_on_two_threads_that_need_each_other_do_not_hang)
{
    gate both = {0};
    plait_recipe recipes[] = {recipe_of(1, &first), recipe_of(2, &second)};
    first = (thing){.gate = &both, .needs = &recipes[1]};
    second = (thing){.gate = &both, .needs = &recipes[0]};
    side makers[2];
    side_start(&makers[0], use, &recipes[0]);
    side_start(&makers[1], use, &recipes[1]);
    gate_await(&both, 2);
    gate_open(&both);
    assert_ok(side_join(&makers[0]));
    assert_ok(side_join(&makers[1]));
    assert_code(first.nested_code + second.nested_code, PLAIT_EDEADLOCK);
    first.needs = second.needs = NULL;
}

static int exit_thread(void **value, void *context)
{
    (void)value;
    pthread_exit(context);
}

Test(store, an_initializer_whose_thread_ends_is_a_failure)
{
    plait_recipe recipe = {.id = 1, .init = exit_thread};
    side maker;
    side_start(&maker, use, &recipe);
    side_join(&maker);
    assert_code(use(&recipe), PLAIT_ELOST);
}

Test(store, a_private_store_is_apart_and_destroys_its_objects)
{
    plait_store *own;
    assert_ok(plait_store_new(&own));
    plait_recipe shared = recipe_of(1, &first), private = recipe_of(1, &second);
    assert_ok(use(&shared));
    const plait_object *object;
    assert_ok(plait_store_get(own, &private, &object));
    cr_assert_eq(object->value, &second);
    plait_store_release(object);
    plait_store_free(own);
    cr_assert_eq(second.destroyed, 1);
    cr_assert_eq(first.destroyed, 0);
}

Test(store, each_thread_has_its_own_object_per_worker_until_it_ends)
{
    plait_recipe recipe = recipe_of(1, &first);
    recipe.flags = PLAIT_STORE_PER_WORKER;
    assert_ok(use(&recipe));
    assert_ok(use(&recipe));
    side other;
    side_start(&other, use, &recipe);
    assert_ok(side_join(&other));
    cr_assert_eq(first.made, 2);
    cr_assert_eq(first.destroyed, 1);
    assert_code(use(&(plait_recipe){.id = 1}), PLAIT_EINVAL);
    assert_ok(remove_first(NULL));
    cr_assert_eq(first.destroyed, 2);
}

Test(store, bad_recipes_are_refused)
{
    const plait_object *object;
    assert_code(plait_store_get(NULL, NULL, &object), PLAIT_EINVAL);
    assert_code(use(&(plait_recipe){.flags = PLAIT_STORE_PER_WORKER | PLAIT_STORE_INHERIT}),
                PLAIT_EINVAL);
    struct {
        plait_recipe recipe;
        uint64_t newer;
    } larger = {recipe_of(1, &first), 1};
    assert_code(plait_store_get_sized(NULL, &larger.recipe, sizeof larger, &object), PLAIT_EINVAL);
    larger.newer = 0;
    assert_ok(plait_store_get_sized(NULL, &larger.recipe, sizeof larger, &object));
    plait_store_release(object);
}
