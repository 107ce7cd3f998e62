/* Fails each allocation and system call in turn, under the store, runners, futures, trees and the
 * loop: the answer is right or an error, nothing hangs, and the next try works. */
#include "support/check.h"
#include "support/inject.h"
#include "support/support.h"

#ifdef WITH_LOOP
#include <plait/loop.h>
#endif

#include <string.h>
#include <unistd.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        if (code == PLAIT_OK)                                                                      \
            code = (call);                                                                         \
    } while (0)

static int init(void **value, void *context)
{
    *value = context;
    return 0;
}

static int store(long fault)
{
    inject_arm(fault);
    plait_store *own = NULL;
    int code = plait_store_new(&own);
    for (uint64_t id = 0; id < 40; id++) {
        const plait_recipe recipe = {
            .id = id, .name = "x", .init = init, .context = &code, .flags = id % 2};
        const plait_object *object = NULL;
        TRY(plait_store_get(own, &recipe, &object));
        CHECK(code != PLAIT_OK || object->value == &code);
        plait_store_release(object);
    }
    plait_store_free(own);
    return code;
}

static int run(plait_runner *self, void **value, void *context)
{
    (void)context;
    *value = self;
    return 0;
}

static int runner(long fault)
{
    inject_arm(fault);
    plait_runner *own = NULL;
    void *value = NULL;
    int code = plait_runner_new(&own);
    TRY(plait_runner_run(own, run, NULL));
    TRY(plait_runner_join(own, PLAIT_FOREVER));
    TRY(plait_runner_value(own, &value));
    CHECK(code != PLAIT_OK || value == own);
    plait_runner_free(own);
    return code;
}

static int echo(const plait_call *call)
{
    return plait_emit(call, call->in, call->in_size);
}

static int submit(plait_future **future)
{
    return plait_submit(future, &(plait_job){.fn = echo, .in = "echo", .in_size = 5});
}

static int submit_and_forward(plait_future *ended, plait_promise *next, void *context)
{
    (void)context;
    plait_future *inner = NULL;
    plait_bytes value = {0};
    int code = plait_future_get(ended, NULL);
    TRY(submit(&inner));
    TRY(plait_future_get(inner, &value));
    TRY(plait_promise_resolve(next, value.data, value.size));
    plait_future_free(inner);
    return code;
}

static int futures(long fault)
{
    inject_arm(fault);
    plait_promise *promise = NULL;
    plait_future *all[4] = {NULL};
    plait_bytes value = {0};
    size_t first = 0;
    int fd = -1;
    int code = plait_promise_new(&promise, &all[0]);
    TRY(plait_future_then(all[0], submit_and_forward, NULL, &all[1]));
    TRY(plait_future_then(all[1], submit_and_forward, NULL, &all[2]));
    TRY(submit(&all[3]));
    TRY(plait_future_fd(all[2], &fd));
    TRY(plait_future_wait_any(all, 4, PLAIT_FOREVER, &first));
    TRY(plait_promise_resolve(promise, "go", 3));
    TRY(plait_future_get(all[2], &value));
    CHECK(code != PLAIT_OK || strcmp(value.data, "echo") == 0);
    plait_promise_free(promise);
    OK(plait_future_wait_all(all, 4, PLAIT_FOREVER));
    for (size_t i = 0; i < 4; i++)
        plait_future_free(all[i]);
    return code;
}

/* Node N has the one child N - 1, down to the leaf 1. What is made counts its levels. */
static int is_branch(void *node, void *context)
{
    (void)context;
    return (uintptr_t)node > 1;
}

static int next(void *branch, plait_child *child, void *context)
{
    (void)context;
    child->node = (void *)((uintptr_t)branch - 1);
    return child->index == 0 ? 0 : PLAIT_END;
}

static int encode(void *leaf, plait_bytes *item, void *context)
{
    (void)leaf, (void)context;
    *item = (plait_bytes){"leaf", 5};
    return 0;
}

static int make(void *branch, void **made, void *levels)
{
    ++*(size_t *)levels;
    *made = branch;
    return 0;
}

static int decode(void *leaf, const plait_result *result, void **made, void *levels)
{
    CHECK(strcmp(result->out.data, "leaf") == 0);
    return make(leaf, made, levels);
}

static int attach(void *made, plait_bytes key, void *child, void *context)
{
    (void)key, (void)context;
    CHECK((uintptr_t)made == (uintptr_t)child + 1);
    return 0;
}

static int tree(long fault)
{
    inject_arm(fault);
    size_t levels = 0;
    const plait_tree shape = {is_branch, next, encode, decode, make, attach, NULL, &levels};
    void *result = NULL;
    const int code = plait_map_tree(&(plait_job){.fn = echo}, &shape, (void *)100, &result);
    CHECK(code == PLAIT_OK ? result == (void *)100 && levels == 100 : result == NULL);
    return code;
}

#ifdef WITH_LOOP
static int finish(plait_loop_task *task, void *future)
{
    return plait_loop_finish(task, future);
}

static int await(plait_loop_task *task, void *future)
{
    return plait_loop_await(task, future, finish);
}

static size_t results;

static int count(void *value, const plait_error *error, void *future)
{
    CHECK(error != NULL || value == future);
    results++;
    return 0;
}

/* libuv aborts if it cannot allocate while a loop starts, so faults begin only after that. */
static int loop(long fault)
{
    plait_loop *own = NULL;
    plait_future *future = NULL;
    void *value = NULL;
    size_t added = results = 0;
    OK(plait_loop_new(&own, 1));
    OK(plait_loop_start(own));
    inject_arm(fault);
    int code = submit(&future);
    TRY(plait_loop_run(own, await, future, &value));
    CHECK(code != PLAIT_OK || value == future);
    for (int i = 0; i < 3; i++) {
        TRY(plait_loop_add(own, await, count, future, PLAIT_FOREVER));
        added += code == PLAIT_OK;
    }
    plait_loop_free(own);
    CHECK(results == added);
    OK(plait_future_wait_all(&future, 1, PLAIT_FOREVER));
    plait_future_free(future);
    return code;
}
#endif

/* A scenario is given the number of the call that is to fail, or 0. */
static void fail_each_call(const char *name, int (*scenario)(long fault))
{
    OK(scenario(0));
    long errors = 0;
    for (long number = 1;; number++) {
        alarm(120);
        const int code = scenario(number);
        const bool failed_a_call = inject_disarm() != NULL;
        CHECK(code == PLAIT_OK || failed_a_call);
        errors += code != PLAIT_OK;
        OK(scenario(0));
        if (!failed_a_call) {
            printf("%s: %ld calls failed in turn, %ld with an error\n", name, number - 1, errors);
            CHECK(errors > 0);
            return;
        }
    }
}

int main(void)
{
    inject_init();
    PLAIT_SCOPE("backend=pthreads workers=2");
    fail_each_call("store", store);
    fail_each_call("runner", runner);
    fail_each_call("futures", futures);
    fail_each_call("tree", tree);
#ifdef WITH_LOOP
    fail_each_call("loop", loop);
#endif
    return 0;
}
