/* Threads use the store, runners, futures, streams and a loop all at once. A plain program, so that
 * it also runs under ThreadSanitizer. */
#include "support/check.h"

#ifdef WITH_LOOP
#include <plait/loop.h>
#endif

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { THREADS = 4, ROUNDS = 100, KEYS = 5 };

static plait_store *store;
static atomic_long objects;

static int init(void **value, void *key)
{
    long *made = malloc(sizeof *made);
    CHECK(made != NULL);
    *made = (long)key;
    *value = made;
    objects++;
    return 0;
}

static void destroy(void *value)
{
    *(long *)value = -1;
    free(value);
    objects--;
}

static void use_store(long round)
{
    for (long i = round; i < round + 200; i++) {
        const long key = i % KEYS;
        const plait_recipe recipe = {.id = (uint64_t)key,
                                     .name = key % 2 ? "named" : NULL,
                                     .init = init,
                                     .destroy = destroy,
                                     .context = (void *)key,
                                     .flags = key == 0 ? PLAIT_STORE_PER_WORKER : 0};
        const plait_object *object;
        OK(plait_store_get(store, &recipe, &object));
        if (i % 7 == 0)
            plait_store_remove(store, recipe.name, recipe.id);
        CHECK(*(long *)object->value == key);
        plait_store_release(object);
    }
}

static long value_of(plait_future *future)
{
    plait_bytes value;
    return plait_future_get(future, &value) == PLAIT_OK ? *(const long *)value.data : -1;
}

static int count_down(const plait_call *call);

static plait_future *submit(long depth)
{
    plait_future *future;
    OK(plait_submit(&future, &(plait_job){.fn = count_down,
                                          .in = &depth,
                                          .in_size = sizeof depth,
                                          .out_size = sizeof depth}));
    return future;
}

static int count_down(const plait_call *call)
{
    const long depth = *(const long *)call->in;
    plait_future *deeper = depth > 0 ? submit(depth - 1) : NULL;
    *(long *)call->out = depth > 0 ? value_of(deeper) + 1 : 0;
    plait_future_free(deeper);
    return 0;
}

static int forward(plait_future *ended, plait_promise *next, void *bridge)
{
    const long value = value_of(ended);
    OK(plait_promise_resolve(bridge, &value, sizeof value));
    plait_promise_free(bridge);
    return plait_promise_resolve(next, &value, sizeof value);
}

static void use_futures(long round)
{
    const long depth = round % 4;
    plait_promise *bridge;
    plait_future *futures[4] = {submit(depth), submit(depth)};
    OK(plait_promise_new(&bridge, &futures[2]));
    OK(plait_future_then(futures[0], forward, bridge, &futures[3]));
    plait_future_cancel(futures[1]);
    size_t first;
    OK(plait_future_wait_any(futures, 4, PLAIT_FOREVER, &first));
    plait_future_wait(futures[3], 1e-5);
    struct pollfd watched = {.events = POLLIN};
    OK(plait_future_fd(futures[2], &watched.fd));
    CHECK(poll(&watched, 1, -1) == 1);
    for (size_t i = 0; i < 4; i++) {
        CHECK(value_of(futures[i]) == depth ||
              (i == 1 && plait_last_error()->code == PLAIT_ECANCELLED));
        plait_future_free(futures[i]);
    }
}

/* Many calls from each thread, of which some are cancelled, by their future or by a token. */
static void use_burst(long round)
{
    enum { BURST = 200 };
    plait_future *futures[BURST];
    plait_cancel *token;
    OK(plait_cancel_new(&token));
    for (long i = 0; i < BURST; i++) {
        const long depth = i % 50 == 0;
        OK(plait_submit(&futures[i], &(plait_job){.fn = count_down,
                                                  .in = &depth,
                                                  .in_size = sizeof depth,
                                                  .out_size = sizeof depth,
                                                  .cancel = i % 16 == 1 ? token : NULL}));
        if (i % 16 == 2 + round % 8)
            plait_future_cancel(futures[i - 1]);
    }
    plait_cancel_trigger(token);
    for (long i = 0; i < BURST; i++) {
        CHECK(value_of(futures[i]) == (i % 50 == 0) ||
              ((i % 16 == 1 || i % 16 == 1 + round % 8) &&
               plait_last_error()->code == PLAIT_ECANCELLED));
        plait_future_free(futures[i]);
    }
    plait_cancel_free(token);
}

/* Futures that one thread makes and another frees, while their calls may still run. */
static void swap_futures(void)
{
    static plait_future *_Atomic slots[128];
    for (size_t i = 0; i < 512; i++)
        plait_future_free(atomic_exchange(&slots[i % 128], submit(0)));
    for (size_t i = 0; i < 128; i++) {
        plait_future *future = atomic_exchange(&slots[i], NULL);
        CHECK(future == NULL || value_of(future) == 0);
        plait_future_free(future);
    }
}

static int give_index(plait_feed *feed, void *next)
{
    (void)next;
    feed->data = &feed->index;
    feed->size = sizeof feed->index;
    return feed->index < 500 ? PLAIT_OK : PLAIT_END;
}

static int echo(const plait_call *call)
{
    return plait_emit(call, call->in, call->in_size);
}

static int expect_next(const plait_result *result, void *next)
{
    return *(const size_t *)result->out.data != (*(size_t *)next)++;
}

static void use_stream(long round)
{
    size_t next = 0;
    OK(plait_stream(&(plait_job){.fn = echo,
                                 .source = give_index,
                                 .sink = expect_next,
                                 .context = &next,
                                 .window = (size_t)round % 3 * 8}));
    CHECK(next == 500);
}

static int run(plait_runner *runner, void **value, void *round)
{
    if ((long)round % 2) {
        plait_fail(NULL, "odd");
        OK(plait_runner_report(runner, plait_last_error()));
    }
    *value = round;
    return 0;
}

static void use_runner(long round)
{
    plait_runner *runner;
    OK(plait_runner_new(&runner));
    OK(plait_runner_run(runner, run, (void *)round));
    while (plait_runner_running(runner) && plait_runner_error(runner) == NULL)
        sched_yield();
    void *value;
    CHECK(plait_runner_value(runner, &value) == (round % 2 ? PLAIT_EFAILED : PLAIT_OK));
    CHECK(value == (round % 2 ? NULL : (void *)round));
    plait_runner_free(runner);
}

#ifdef WITH_LOOP
enum { TASKS = 8 };
static plait_loop *loop;
static long concluded; /* not atomic: only the loop's thread counts */

static int finish(plait_loop_task *task, void *future)
{
    plait_future_free(future);
    return plait_loop_finish(task, NULL);
}

static int await(plait_loop_task *task, void *future)
{
    return plait_loop_await(task, future, finish);
}

static int count(void *value, const plait_error *error, void *context)
{
    (void)context;
    concluded += value == NULL && error == NULL;
    return 0;
}

static void use_loop(void)
{
    OK(plait_loop_start(loop));
    OK(plait_loop_add(loop, await, count, submit(1), PLAIT_FOREVER));
    for (int i = 1; i < TASKS; i++)
        while (plait_loop_add(loop, finish, count, NULL, 1e-4) != PLAIT_OK)
            CHECK(plait_last_error()->code == PLAIT_ETIMEOUT);
    OK(plait_loop_run(loop, await, submit(0), NULL));
    OK(plait_loop_wait(loop, PLAIT_FOREVER));
}
#endif

static void *use_everything(void *unused)
{
    PLAIT_SCOPE("backend=pthreads workers=2 stack_size=1MiB");
    for (long round = 0; round < ROUNDS; round++) {
        use_store(round);
        use_futures(round);
        use_runner(round);
        if (round % 5 == 0) {
            use_burst(round);
            swap_futures();
            use_stream(round);
        }
#ifdef WITH_LOOP
        use_loop();
#endif
    }
    return unused;
}

int main(void)
{
    OK(plait_store_new(&store));
#ifdef WITH_LOOP
    OK(plait_loop_new(&loop, 3));
#endif
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, use_everything, NULL) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
#ifdef WITH_LOOP
    plait_loop_free(loop);
    CHECK(concluded == THREADS * ROUNDS * TASKS);
#endif
    plait_store_free(store);
    CHECK(objects == 0);
    return 0;
}
