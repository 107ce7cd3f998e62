/* Runs one function, right or wrong, and prints the sum of its results or the error.
 * Usage: functions NAME [map|batch|reduce|stream|submit|timeout|retries|shared|in-place|emit] */
#include <plait.h>

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define COUNT 200
#define RARE 137

long library_count(void);
int library_task(const plait_call *call);
extern long library_scale;

typedef struct data {
    long *stack, *heap, *large, *mapped, *counter, *far, *everywhere;
    FILE *log;
    plait_lock *lock;
    plait_store *store;
    pthread_mutex_t *mutex;
} data;

typedef struct padded {
    char tag;
    unsigned flag : 3;
    int number;
} padded;

long total;
long late;
long early;
long *table;
static long *everywhere;

/* Where no other mapping comes, whether or not addresses are random. */
static long *map_page_at(uintptr_t terabytes)
{
    return mmap((void *)(terabytes << 40), 4096, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

__attribute__((constructor)) static void start_up(void)
{
    early = 5;
    everywhere = map_page_at(40);
}

#define UNUSED __attribute__((unused))

/* The body follows, and is run for each item of a call. */
#define ITEM(name)                                                                                 \
    static void name##_item(const plait_call *call, long i, long *out, const data *d);             \
    static int name(const plait_call *call)                                                        \
    {                                                                                              \
        for (size_t k = 0; k < call->count; k++)                                                   \
            name##_item(call, (long)(call->index + k), (long *)call->out + k, call->arg);          \
        return 0;                                                                                  \
    }                                                                                              \
    static void name##_item(UNUSED const plait_call *call, UNUSED long i, long *out,               \
                            UNUSED const data *d)
#define TASK(name)                                                                                 \
    static plait_fn name;                                                                          \
    PLAIT_TASK(name);                                                                              \
    ITEM(name)

static int make_scratch(void **value, UNUSED void *context)
{
    return (*value = calloc(1, sizeof(long))) == NULL;
}

static void *do_nothing(void *argument)
{
    free(strdup("on a thread"));
    return argument;
}

// clang-format off
ITEM(global) { *out = i; total += i == RARE; }
ITEM(static_local) { static long calls; *out = ++calls; }
ITEM(in_library) { *out = library_count(); }
ITEM(stack) { *out = i; *d->stack += i == RARE; }
ITEM(heap) { *out = i; d->heap[3] += i == RARE; }
ITEM(large) { *out = i; d->large[100000] += i == RARE; }
ITEM(mapped) { *out = i; d->mapped[600] += i == RARE; }
ITEM(through_global) { *out = table[i] = i; }
ITEM(by_libc) { *out = snprintf((char *)d->heap, 8, "%ld", i); }
ITEM(adds) { *out += i; }
ITEM(adds_rarely) { *out = i == RARE ? *out + 1 : i; }
ITEM(maximum) { if (i + 1 > *out) *out = i + 1; }
ITEM(sets_bits) { *out |= 4; }
ITEM(indexes) { *out = table[*out]; }
ITEM(skips) { if (i != RARE) *out = i; }
TASK(late_global) { *out = i == RARE ? late : i; }
TASK(late_pointer) { *out = table[i]; }
TASK(pointer_in_arg) { *out = *d->far; }
TASK(valid_pointer_in_arg) { *out = *d->everywhere; }
TASK(valid_pointer_in_input) { *out = *(const long *)((const long *)call->in)[i - (long)call->index]; }

TASK(plain) { *out = i * early + (call->in != NULL ? ((const long *)call->in)[i - (long)call->index] : 0); }
TASK(seeded) { *out = (long)(plait_seed(call, (size_t)i - call->index) % 100); }
TASK(pads) { padded p; p.tag = 1; p.flag = 2; p.number = (int)i; memcpy(out, &p, sizeof p); }
TASK(pads_in_place) { padded *p = (padded *)out; p->tag = 1; p->flag = 2; p->number = (int)i; }
TASK(pid) { *out = getpid(); }
TASK(now) { struct timespec t; clock_gettime(CLOCK_REALTIME, &t); *out = t.tv_sec * 1000 + t.tv_nsec / 1000000; }
TASK(prints) { *out = i; printf("%ld\n", i); }
ITEM(logs) { *out = i; fprintf(d->log, "%ld\n", i); }
ITEM(counts) { *out = i; ++*d->counter; }
ITEM(mutex) { pthread_mutex_lock(d->mutex); *out = i; pthread_mutex_unlock(d->mutex); }
ITEM(threads) { pthread_t t; *out = pthread_create(&t, NULL, do_nothing, NULL) + pthread_join(t, NULL); }
ITEM(locks) { *out = plait_lock_acquire(d->lock, PLAIT_FOREVER) + plait_lock_release(d->lock); }
// clang-format on

TASK(libc)
{
    char *blocks[8];
    for (int k = 0; k < 8; k++)
        blocks[k] = memset(malloc((size_t)(i + 1) << (k + k / 2)), 1, (size_t)i + 1);
    for (int k = 0; k < 8; k++)
        free(blocks[k]);
    setlocale(LC_ALL, i % 2 ? "C.UTF-8" : "C");
    setenv("TZ", i % 2 ? "UTC" : "EST5EDT", 1);
    tzset();
    const time_t then = 86400 * i;
    errno = ENOENT;
    *out = localtime(&then)->tm_yday + timezone + (long)strlen(strerror(errno)) +
           (long)lgamma((double)i + 1) + signgam +
           (rand() < 0); // NOLINT(cert-msc30-c,cert-msc50-cpp)
}

TASK(files)
{
    char name[32];
    snprintf(name, sizeof name, "made/%ld", i);
    const int fd = open(name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    *out = write(fd, name, strlen(name)) + close(fd);
    FILE *log = fopen("log", "a");
    fprintf(log, "%ld\n", i);
    fclose(log);
}

ITEM(stores)
{
    const plait_object *object = NULL;
    plait_recipe recipe = {.id = 1, .init = make_scratch, .flags = PLAIT_STORE_PER_WORKER};
    *out = plait_store_get(i % 2 ? d->store : NULL, &recipe, &object);
    ++*(long *)object->value;
    plait_store_release(object);
}

TASK(nests)
{
    long inner[3];
    plait_map(&(plait_job){.fn = plain, .count = 3, .out = inner, .out_size = sizeof *inner});
    *out = inner[2] + i;
}

static int emits(const plait_call *call)
{
    return plait_emit(call, &early, sizeof early);
}
PLAIT_TASK(emits);

static int emits_late(const plait_call *call)
{
    return plait_emit(call, &late, sizeof late);
}
PLAIT_TASK(emits_late);

static int add(const plait_call *call)
{
    const long *pair = call->in;
    *(long *)call->out = pair[0] + pair[1];
    return 0;
}

static long in[COUNT];

static int source(plait_feed *feed, UNUSED void *context)
{
    feed->data = in + feed->index;
    feed->size = sizeof *in;
    return feed->index < COUNT ? PLAIT_OK : PLAIT_END;
}

static int sink(const plait_result *result, void *out)
{
    memcpy((long *)out + result->index, result->out.data, sizeof(long));
    return 0;
}

static int run(plait_job job, const char *how)
{
    long *out = job.out;
    job.batch = strcmp(how, "batch") == 0 ? 8 : 0;
    job.timeout = strcmp(how, "timeout") == 0 ? 60 : 0;
    job.keep_going = (int)(job.retries = strcmp(how, "retries") == 0);
    job.needs = strcmp(how, "shared") == 0 ? PLAIT_NEED_SHARED_MEMORY : 0;
    job.in = strcmp(how, "in-place") == 0 ? out : in;
    if (strcmp(how, "reduce") == 0) {
        job.combine = add;
        return plait_reduce(&job);
    }
    if (strcmp(how, "stream") == 0) {
        job.count = 0;
        job.in = job.out = NULL;
        job.source = source;
        job.sink = sink;
        job.context = out;
        return plait_stream(&job);
    }
    if (strcmp(how, "submit") == 0) {
        job.count = 0;
        job.out = NULL;
        job.in = in + (job.first_index = RARE);
        plait_future *future = NULL;
        plait_bytes value;
        int code = plait_submit(&future, &job);
        if (code == PLAIT_OK && (code = plait_future_get(future, &value)) == PLAIT_OK)
            memcpy(out, value.data, value.size);
        plait_future_free(future);
        return code;
    }
    if (strcmp(how, "emit") != 0)
        return plait_map(&job);
    static plait_bytes emitted[COUNT];
    job.out = NULL;
    job.out_size = 0;
    job.out_bytes = emitted;
    const int code = plait_map(&job);
    for (size_t i = 0; code == PLAIT_OK && i < COUNT; i++)
        memcpy(out + i, emitted[i].data, sizeof *out);
    return code;
}

static void *map_memory(int flags)
{
    return mmap(NULL, 8192, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
}

int main(int argc, char **argv)
{
    if (plait_is_worker())
        return plait_serve();
#define F(name)                                                                                    \
    {                                                                                              \
#name, name                                                                                \
    }
    // clang-format off
    static const struct { const char *name; plait_fn *fn; } functions[] = {
        F(global), F(static_local), F(in_library), F(stack), F(heap), F(large), F(mapped),
        F(through_global), F(by_libc), F(adds), F(adds_rarely), F(maximum), F(sets_bits),
        F(indexes), F(skips), F(late_global), F(late_pointer), F(pointer_in_arg), F(library_task),
        F(emits_late), F(plain), F(seeded), F(pads), F(pads_in_place), F(pid), F(now), F(prints),
        F(logs), F(counts), F(mutex), F(threads), F(locks), F(libc), F(files), F(stores), F(nests),
        F(emits), F(valid_pointer_in_arg), F(valid_pointer_in_input)};
    // clang-format on
    plait_fn *fn = NULL;
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        fn = strcmp(functions[i].name, argv[1]) == 0 ? functions[i].fn : fn;

    late = library_scale = 7;
    table = calloc(COUNT, sizeof *table);
    for (long i = 0; i < COUNT; i++)
        in[i] = i;
    *everywhere = 7;
    localtime(&(time_t){0});
    long on_stack = 0;
    static pthread_mutex_t shared_mutex = PTHREAD_MUTEX_INITIALIZER;
    static data d;
    d = (data){.stack = &on_stack,
               .heap = calloc(8, sizeof(long)),
               .large = calloc(1 << 18, sizeof(long)),
               .mapped = map_memory(MAP_PRIVATE),
               .counter = map_memory(MAP_SHARED),
               .far = map_page_at(41),
               .everywhere = everywhere,
               .log = fopen("log", "a"),
               .mutex = &shared_mutex};
    if (plait_lock_open(&d.lock, "lock", PLAIT_REACH_WORKERS) != PLAIT_OK ||
        plait_store_new(&d.store) != PLAIT_OK)
        return 2;
    long out[COUNT] = {0};
    for (long i = 0; fn == valid_pointer_in_input && i < COUNT; i++)
        in[i] = out[i] = (long)everywhere;
    const plait_job job = {.fn = fn,
                           .count = COUNT,
                           .in_size = sizeof *in,
                           .out = out,
                           .out_size = sizeof *out,
                           .arg = &d,
                           .arg_size = sizeof d};
    if (run(job, argc > 2 ? argv[2] : "map") != PLAIT_OK) {
        fprintf(stderr, "%zu: %s\n", plait_last_error()->index, plait_last_error()->message);
        return 1;
    }
    long sum = total + *d.counter;
    for (size_t i = 0; i < COUNT; i++)
        sum += fn == pads || fn == pads_in_place ? ((padded *)out)[i].number : out[i];
    printf("%ld\n", sum);
    return 0;
}
