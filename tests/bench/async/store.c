/* store.bench id|name|worker|locked alone|beside: the time of a hit and its release, in ns.
 * `beside` has a second thread read other keys meanwhile. `locked` is hsearch_r under a mutex. */
#include "bench.h"

#include <plait.h>

#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { KEYS = 16, HITS = 4000000 };

static const char *kind;
static char names[2 * KEYS][24];
static plait_recipe recipes[2 * KEYS];
static struct hsearch_data table;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool reading;
static atomic_bool stop;

static int init(void **value, void *context)
{
    *value = context;
    return 0;
}

static void read_locked(size_t first, size_t hits)
{
    for (size_t i = 0; i < hits; i++) {
        char *name = names[first + i % KEYS];
        ENTRY *found = NULL;
        pthread_mutex_lock(&mutex);
        hsearch_r((ENTRY){name, name}, ENTER, &found, &table);
        pthread_mutex_unlock(&mutex);
        BENCH_CHECK(found != NULL && found->data == name, "the wrong object");
    }
}

static void read_store(size_t first, size_t hits)
{
    for (size_t i = 0; i < hits; i++) {
        const plait_recipe *recipe = &recipes[first + i % KEYS];
        const plait_object *object = NULL;
        BENCH_OK(plait_store_get(NULL, recipe, &object));
        BENCH_CHECK(object->value == recipe->context, "the wrong object");
        plait_store_release(object);
    }
}

static void read_keys(size_t first, size_t hits)
{
    (strcmp(kind, "locked") == 0 ? read_locked : read_store)(first, hits);
}

static void *read_others(void *unused)
{
    for (; !stop; reading = true)
        read_keys(KEYS, 1000);
    return unused;
}

int main(int argc, char **argv)
{
    BENCH_CHECK(argc == 3, "usage: store.bench id|name|worker|locked alone|beside");
    kind = argv[1];
    BENCH_CHECK(hcreate_r(8 * KEYS, &table) != 0, "out of memory");
    for (size_t i = 0; i < 2 * KEYS; i++) {
        snprintf(names[i], sizeof names[i], "language-model-%zu", i);
        recipes[i] = (plait_recipe){.id = i, .init = init, .context = names[i]};
        recipes[i].name = strcmp(kind, "name") == 0 ? names[i] : NULL;
        recipes[i].flags = strcmp(kind, "worker") == 0 ? PLAIT_STORE_PER_WORKER : 0;
    }
    read_keys(0, KEYS);

    /* The thread is started either way, since a mutex is cheaper in a process that has none. */
    pthread_t other;
    stop = strcmp(argv[2], "beside") != 0;
    BENCH_CHECK(pthread_create(&other, NULL, read_others, NULL) == 0, "no thread");
    while (!stop && !reading)
        sched_yield();
    const double began = bench_now();
    read_keys(0, HITS);
    const double seconds = bench_now() - began;
    stop = true;
    pthread_join(other, NULL);
    return bench_report(seconds / HITS * 1e9);
}
