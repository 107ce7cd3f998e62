/* Programs that repeat, nest and recurse. Their inner loops are compiled once, for every runtime.
 */
#include "workloads.h"

#include "bench.h"
#include "runtime.h"

#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>

enum { CALLERS = 8, MAPS_A_CALLER = 100, MOST_FUTURES = 100000 };

static size_t size;
static size_t detail;
static uint32_t runs; /* goes into each result, so that an old one is a wrong one */
static uint64_t result;

static void remember(size_t new_size, size_t new_detail)
{
    size = new_size;
    detail = new_detail;
}

static uint32_t *random_words(size_t count)
{
    uint32_t *words = bench_alloc(count, sizeof *words);
    uint64_t state = 1;
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        words[i] = (uint32_t)(state >> 32);
    }
    return words;
}

/* About a nanosecond for each step. */
static inline uint64_t spin(uint64_t value, size_t steps)
{
    for (size_t i = 0; i < steps; i++) {
        __asm__ volatile("" : "+r"(value));
        value = value * 6364136223846793005U + 1;
    }
    return value;
}

__attribute__((noinline)) uint64_t small_call(uint64_t value)
{
    return spin(value, 16);
}

/* A map of items that each spin for `steps`. Workers read it, so it has a cache line to itself. */
typedef struct spinners {
    _Alignas(64) uint64_t *out;
    size_t count;
    size_t steps;
    uint64_t salt;
} spinners;

static spinners maps[CALLERS];

__attribute__((aligned(64))) static void spin_range(const void *context, size_t begin, size_t end)
{
    const spinners map = *(const spinners *)context;
    for (size_t i = begin; i < end; i++)
        map.out[i] = spin(map.salt + i, map.steps);
}

static void run_map(spinners *map)
{
    map->salt++;
    runtime_loop(map->count, spin_range, map);
}

static void set_up_maps(size_t how_many, size_t count, size_t steps)
{
    for (size_t i = 0; i < how_many; i++)
        maps[i] = (spinners){bench_alloc(count + 8, sizeof(uint64_t)), count, steps, i << 32};
}

/* What many steps come to is a line, which two values give. */
static void check_maps(void)
{
    for (const spinners *map = maps; map < maps + CALLERS && map->count > 0; map++) {
        const uint64_t offset = spin(0, map->steps);
        const uint64_t slope = spin(1, map->steps) - offset;
        for (size_t i = 0; i < map->count; i++)
            BENCH_CHECK(map->out[i] == (map->salt + i) * slope + offset, "item %zu is wrong", i);
    }
}

void workload_warm_up(void)
{
    static uint64_t out[256];
    static spinners map = {out, 256, 1000, 0};
    run_map(&map);
}

/* "tiny": SIZE items of one step. */

static void set_up_tiny(size_t count, size_t unused)
{
    (void)unused;
    set_up_maps(1, count, 1);
}

static void run_tiny(void)
{
    run_map(&maps[0]);
}

/* "phases": a map of SIZE items of 50 steps, and then two of as many items of one step. */

static void set_up_phases(size_t count, size_t unused)
{
    (void)unused;
    set_up_maps(3, count, 1);
    maps[0].steps = 50;
}

static void run_phases(void)
{
    for (size_t i = 0; i < 3; i++)
        run_map(&maps[i]);
}

/* "tasks": SIZE submitted calls of DETAIL steps. */

static void set_up_tasks(size_t count, size_t steps)
{
    set_up_maps(1, count, steps);
}

static void run_tasks(void)
{
    maps[0].salt++;
    runtime_tasks(maps[0].count, spin_range, &maps[0]);
}

/* "nested": DETAIL outer items, each a map of SIZE items of 1,000 steps. */

static void set_up_nested(size_t count, size_t outer)
{
    BENCH_CHECK(outer >= 1 && outer <= CALLERS, "from 1 to %d outer items", CALLERS);
    remember(count, outer);
    set_up_maps(outer, count, 1000);
}

static void outer_range(const void *context, size_t begin, size_t end)
{
    (void)context;
    for (size_t i = begin; i < end; i++)
        run_map(&maps[i]);
}

static void run_nested(void)
{
    runtime_outer_loop(detail, outer_range, NULL);
}

/* "callers": 8 threads, each with 100 maps of SIZE items of 100 steps. */

static pthread_barrier_t all_done;
static atomic_size_t most_threads;

static void set_up_callers(size_t count, size_t unused)
{
    (void)unused;
    set_up_maps(CALLERS, count, 100);
    pthread_barrier_init(&all_done, NULL, CALLERS);
}

static size_t count_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    BENCH_CHECK(tasks != NULL, "/proc/self/task: %s", strerror(errno));
    size_t count = 0;
    for (const struct dirent *task; (task = readdir(tasks)) != NULL;)
        count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}

static void *call_maps(void *map)
{
    for (size_t i = 0; i < MAPS_A_CALLER; i++)
        run_map(map);
    /* No caller has ended yet, so its runtime still has whatever threads it made for it. */
    if (pthread_barrier_wait(&all_done) != 0 && most_threads == 0)
        most_threads = count_threads();
    pthread_barrier_wait(&all_done);
    return NULL;
}

static void run_callers(void)
{
    pthread_t callers[CALLERS];
    for (size_t i = 0; i < CALLERS; i++)
        BENCH_CHECK(pthread_create(&callers[i], NULL, call_maps, &maps[i]) == 0, "no thread");
    for (size_t i = 0; i < CALLERS; i++)
        pthread_join(callers[i], NULL);
}

size_t workload_most_threads(void)
{
    return most_threads;
}

/* "stencil": a step of heat flow over the rows of a grid of SIZE by SIZE. */

static struct step {
    _Alignas(64) double *from;
    double *to;
    size_t width;
    double heat;
    const uint32_t *starts; /* of the rows of a sparse matrix */
    const uint32_t *columns;
} step;

static void set_up_step(size_t rows, size_t cells)
{
    size = rows;
    step.from = bench_alloc(cells, sizeof(double));
    step.to = bench_alloc(cells, sizeof(double));
    for (size_t i = 0; i < cells; i++)
        step.from[i] = step.to[i] = (double)(1 + i % 7);
}

static void run_step(range_fn *rows)
{
    double *const last = step.to;
    step.to = step.from;
    step.from = last;
    step.heat = ++runs % 5;
    runtime_loop(size, rows, &step);
}

static void set_up_stencil(size_t side, size_t unused)
{
    (void)unused;
    step.width = side + 2;
    set_up_step(side, step.width * step.width);
}

static inline double stencil_at(const struct step *now, size_t cell)
{
    const double *at = now->from + cell;
    return 0.2 * (at[-1] + at[1] + *(at - now->width) + at[now->width] + now->heat);
}

__attribute__((aligned(64))) static void stencil_rows(const void *context, size_t begin, size_t end)
{
    const struct step now = *(const struct step *)context;
    for (size_t row = begin + 1; row <= end; row++)
        for (size_t cell = row * now.width + 1; cell < (row + 1) * now.width - 1; cell++)
            now.to[cell] = stencil_at(&now, cell);
}

static void run_stencil(void)
{
    run_step(stencil_rows);
}

static void check_stencil(void)
{
    for (size_t row = 1; row <= size; row++)
        for (size_t cell = row * step.width + 1; cell <= row * step.width + size; cell++)
            BENCH_CHECK(step.to[cell] == stencil_at(&step, cell), "row %zu is wrong", row);
}

/* "sparse": a step of averaging over a graph of SIZE nodes, of which the first have most edges. */

static void set_up_sparse(size_t nodes, size_t unused)
{
    (void)unused;
    set_up_step(nodes, nodes);
    uint32_t *starts = bench_alloc(nodes + 1, sizeof *starts);
    starts[0] = 0;
    for (size_t i = 0; i < nodes; i++)
        starts[i + 1] = starts[i] + 2 + (uint32_t)(4 * nodes / (i + 1 + nodes / 64));
    uint32_t *columns = random_words(starts[nodes]);
    for (size_t i = 0; i < starts[nodes]; i++)
        columns[i] = (uint32_t)((uint64_t)columns[i] * nodes >> 32);
    step.starts = starts;
    step.columns = columns;
}

static inline double sparse_at(const struct step *now, size_t node)
{
    double sum = now->heat;
    for (uint32_t edge = now->starts[node]; edge < now->starts[node + 1]; edge++)
        sum += now->from[now->columns[edge]];
    return sum / (now->starts[node + 1] - now->starts[node] + 1);
}

__attribute__((aligned(64))) static void sparse_rows(const void *context, size_t begin, size_t end)
{
    const struct step now = *(const struct step *)context;
    for (size_t node = begin; node < end; node++)
        now.to[node] = sparse_at(&now, node);
}

static void run_sparse(void)
{
    run_step(sparse_rows);
}

static void check_sparse(void)
{
    for (size_t node = 0; node < size; node++)
        BENCH_CHECK(step.to[node] == sparse_at(&step, node), "node %zu is wrong", node);
}

/* "histogram": SIZE samples into DETAIL bins, a power of two. */

static reduction sums;
static uint64_t *expected;

void add_sums(uint64_t *out, const uint64_t *left, const uint64_t *right, size_t words)
{
    for (size_t i = 0; i < words; i++)
        out[i] = left[i] + right[i];
}

__attribute__((aligned(64))) static void count_samples(const uint32_t *samples, size_t count,
                                                       uint64_t *bins, size_t words)
{
    for (size_t i = 0; i < count; i++)
        bins[samples[i] & (words - 1)]++;
}

static void set_up_histogram(size_t count, size_t bins)
{
    BENCH_CHECK(bins > 0 && (bins & (bins - 1)) == 0, "the bins must be a power of two");
    sums = (reduction){random_words(count), count, bench_alloc(bins, sizeof(uint64_t)), bins,
                       count_samples};
    expected = memset(bench_alloc(bins, sizeof *expected), 0, bins * sizeof *expected);
    count_samples(sums.samples, count, expected, bins);
}

static void run_histogram(void)
{
    runtime_reduce(&sums);
}

static void check_histogram(void)
{
    BENCH_CHECK(memcmp(sums.sums, expected, sums.size * sizeof *expected) == 0, "a bin is wrong");
    memset(sums.sums, 0xff, sums.size * sizeof *expected);
}

/* "solver": a map over SIZE values and then their sum, on which the next map depends. */

static struct update {
    _Alignas(64) uint32_t *values;
    uint32_t by;
} update;

static void update_range(const void *context, size_t begin, size_t end)
{
    const struct update now = *(const struct update *)context;
    for (size_t i = begin; i < end; i++)
        now.values[i] = now.by + (uint32_t)(i * i);
}

static void add_samples(const uint32_t *samples, size_t count, uint64_t *total, size_t words)
{
    (void)words;
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += samples[i];
    *total += sum;
}

static void set_up_solver(size_t count, size_t unused)
{
    (void)unused;
    update.values = bench_alloc(count, sizeof *update.values);
    sums = (reduction){update.values, count, &result, 1, add_samples};
}

static void run_solver(void)
{
    update.by = (uint32_t)result + ++runs;
    runtime_loop(sums.count, update_range, &update);
    runtime_reduce(&sums);
}

static void check_solver(void)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < sums.count; i++)
        sum += (uint32_t)(update.by + i * i);
    BENCH_CHECK(result == sum, "the sum is wrong");
}

/* "sort": SIZE random keys. */

static const uint32_t *unsorted;
static uint32_t *keys;

size_t sort_partition(key_range range)
{
    uint32_t *const k = range.keys;
    const uint32_t a = k[0];
    const uint32_t b = k[range.count / 2];
    const uint32_t c = k[range.count - 1];
    const uint32_t pivot = (a < b) == (b < c) ? b : (b < a) == (a < c) ? a : c;
    for (size_t low = 0, high = range.count - 1;; low++, high--) {
        while (k[low] < pivot)
            low++;
        while (k[high] > pivot)
            high--;
        if (low >= high)
            return high + 1 < range.count ? high + 1 : high;
        const uint32_t key = k[low];
        k[low] = k[high];
        k[high] = key;
    }
}

void sort_alone(key_range range)
{
    while (range.count > 16) {
        const size_t cut = sort_partition(range);
        sort_alone((key_range){range.keys, cut});
        range = (key_range){range.keys + cut, range.count - cut};
    }
    for (size_t i = 1; i < range.count; i++) {
        const uint32_t key = range.keys[i];
        size_t at = i;
        for (; at > 0 && range.keys[at - 1] > key; at--)
            range.keys[at] = range.keys[at - 1];
        range.keys[at] = key;
    }
}

static void set_up_sort(size_t count, size_t unused)
{
    remember(count, unused);
    unsorted = random_words(count);
    keys = bench_alloc(count, sizeof *keys);
}

static void shuffle(void)
{
    memcpy(keys, unsorted, size * sizeof *keys);
}

static void run_sort(void)
{
    runtime_sort(keys, size);
}

static void check_sort(void)
{
    uint64_t difference = 0;
    for (size_t i = 0; i < size; i++) {
        BENCH_CHECK(i == 0 || keys[i - 1] <= keys[i], "key %zu is out of order", i);
        difference += (uint64_t)keys[i] - unsorted[i];
    }
    BENCH_CHECK(difference == 0, "a key is lost");
}

/* "fibonacci" of SIZE, and "walk" of a lopsided tree with SIZE small calls in its leaves. */

static void run_fibonacci(void)
{
    result = runtime_fibonacci((unsigned)size);
}

static void check_fibonacci(void)
{
    uint64_t pair[2] = {0, 1};
    for (size_t i = 0; i < size; i++)
        pair[i % 2] += pair[(i + 1) % 2];
    BENCH_CHECK(result == pair[size % 2], "the number is wrong");
}

static void run_walk(void)
{
    result = runtime_walk(size);
}

static void check_walk(void)
{
    BENCH_CHECK(result == size * small_call(1), "the sum is wrong");
}

/* "submit": SIZE small calls, at most 100,000 at a time. "stream" and "batches": SIZE small items,
 * with a window of DETAIL. */

static uint64_t items_read;

static void run_submit(void)
{
    result = 0;
    for (size_t first = 0; first < size; first += MOST_FUTURES)
        result += runtime_submit(first, size - first < MOST_FUTURES ? size - first : MOST_FUTURES);
}

static void check_submit(void)
{
    const uint64_t slope = small_call(1) - small_call(0);
    BENCH_CHECK(result == size * (size - 1) / 2 * slope + size * small_call(0), "a wrong sum");
}

int stream_read(uint64_t *value)
{
    *value = items_read;
    return items_read++ < size;
}

void stream_write(uint64_t value)
{
    result = result * 3 + value;
}

static void run_stream(void)
{
    result = items_read = 0;
    runtime_stream(0, detail);
}

static void run_batches(void)
{
    result = items_read = 0;
    runtime_stream(1, detail);
}

static void check_stream(void)
{
    const uint64_t offset = small_call(0);
    const uint64_t slope = small_call(1) - offset;
    uint64_t in_order = 0;
    for (size_t i = 0; i < size; i++)
        in_order = in_order * 3 + i * slope + offset;
    BENCH_CHECK(result == in_order, "a result is wrong or out of order");
}

const workload workloads[] = {{"tiny", set_up_tiny, NULL, run_tiny, check_maps},
                              {"phases", set_up_phases, NULL, run_phases, check_maps},
                              {"tasks", set_up_tasks, NULL, run_tasks, check_maps},
                              {"nested", set_up_nested, NULL, run_nested, check_maps},
                              {"callers", set_up_callers, NULL, run_callers, check_maps},
                              {"stencil", set_up_stencil, NULL, run_stencil, check_stencil},
                              {"sparse", set_up_sparse, NULL, run_sparse, check_sparse},
                              {"histogram", set_up_histogram, NULL, run_histogram, check_histogram},
                              {"solver", set_up_solver, NULL, run_solver, check_solver},
                              {"sort", set_up_sort, shuffle, run_sort, check_sort},
                              {"fibonacci", remember, NULL, run_fibonacci, check_fibonacci},
                              {"walk", remember, NULL, run_walk, check_walk},
                              {"submit", remember, NULL, run_submit, check_submit},
                              {"stream", remember, NULL, run_stream, check_stream},
                              {"batches", remember, NULL, run_batches, check_stream},
                              {NULL, NULL, NULL, NULL, NULL}};
