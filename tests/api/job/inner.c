/* inner_threads, with Debian's two builds of OpenBLAS. They are loaded as an interpreter would. */
#include "support/items.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>

enum { OWN = 3, SIDE = 192, ROW_MAJOR = 101, NO_TRANSPOSE = 111 };

static int (*blas_threads)(void);
static int (*openmp_threads)(void);
static void (*dgemm)(int, int, int, int, int, int, double, const double *, int, const double *, int,
                     double, double *, int);

static void load_openblas(const char *build)
{
    char pattern[64];
    glob_t found;
    snprintf(pattern, sizeof pattern, "/usr/lib/*/openblas-%s/libopenblas.so.0", build);
    if (glob(pattern, 0, NULL, &found) != 0)
        cr_skip_test("OpenBLAS is not installed");
    void *library = dlopen(found.gl_pathv[0], RTLD_NOW | RTLD_LOCAL);
    globfree(&found);
    cr_assert_not_null(library, "%s", dlerror());
    blas_threads = (int (*)(void))dlsym(library, "openblas_get_num_threads");
    openmp_threads = (int (*)(void))dlsym(library, "omp_get_max_threads");
    dgemm = (__typeof__(dgemm))dlsym(library, "cblas_dgemm");
    ((void (*)(int))dlsym(library, "openblas_set_num_threads"))(OWN);
}

typedef struct seen {
    int blas;
    int openmp;
    int variable;
    int new_threads; /* that the product started */
} seen;

static int multiply(const plait_call *call)
{
    const size_t cells = (size_t)SIDE * SIDE;
    double *ones = malloc(2 * cells * sizeof *ones);
    for (size_t i = 0; i < cells; i++)
        ones[i] = 1;
    const size_t before = test_thread_count();
    dgemm(ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, SIDE, SIDE, SIDE, 1, ones, SIDE, ones, SIDE, 0,
          ones + cells, SIDE);
    const bool right = ones[cells] == SIDE && ones[2 * cells - 1] == SIDE;
    free(ones);
    const char *variable = getenv("OPENBLAS_NUM_THREADS");
    *(seen *)call->out = (seen){.blas = blas_threads(),
                                .openmp = openmp_threads != NULL ? openmp_threads() : 0,
                                .variable = variable != NULL ? (int)strtol(variable, NULL, 10) : 0,
                                .new_threads = (int)(test_thread_count() - before)};
    return !right;
}
PLAIT_TASK(multiply);

static seen expect_limit(const char *settings, int threads)
{
    seen items[6];
    cr_assert(test_push("%s", settings));
    assert_ok(plait_map(
        &(plait_job){.fn = multiply, .count = 6, .out = items, .out_size = sizeof *items}));
    plait_pop();
    for (size_t i = 0; i < 6; i++) {
        cr_assert_eq(items[i].blas, threads, "%s: BLAS has %d", settings, items[i].blas);
        cr_assert(openmp_threads == NULL || items[i].openmp == threads, "%s", settings);
    }
    cr_assert_eq(blas_threads(), OWN, "%s: the caller's BLAS is changed", settings);
    cr_assert(openmp_threads == NULL || openmp_threads() == OWN, "%s", settings);
    return items[0];
}

static void expect_limits_everywhere(void)
{
    EACH_BACKEND(backend, test_backends, "workers=2")
    {
        expect_limit("inner_threads=1", 1);
        expect_limit("inner_threads=2", 2);
        expect_limit("inner_threads=share", plait_cpus() > 1 ? (int)plait_cpus() / 2 : 1);
        expect_limit("inner_threads=share workers=1", (int)plait_cpus());
    }
}

Test(inner, openblas_on_pthreads_is_limited_in_items_only)
{
    load_openblas("pthread");
    expect_limit("workers=2", OWN);
    expect_limits_everywhere();
}

Test(inner, openblas_on_openmp_is_limited_in_items_only)
{
    load_openblas("openmp");
    cr_assert_eq(expect_limit("backend=serial inner_threads=1", 1).new_threads, 0);
    cr_assert_eq(expect_limit("backend=serial inner_threads=keep", OWN).new_threads, OWN - 1);
    expect_limits_everywhere();
}

static int note_limits(void *into)
{
    test_pause(0.005);
    *(seen *)into = (seen){.blas = blas_threads(), .openmp = openmp_threads()};
    return 0;
}

Test(inner, the_halves_of_plait_both_are_limited_too)
{
    load_openblas("openmp");
    EACH_BACKEND(backend, test_backends, "workers=2 inner_threads=1")
    {
        seen halves[2];
        assert_ok(plait_both(note_limits, &halves[0], &halves[1]));
        for (size_t i = 0; i < 2; i++)
            cr_assert(halves[i].blas == 1 && halves[i].openmp == 1, "%s", backend);
        cr_assert(blas_threads() == OWN && openmp_threads() == OWN, "%s", backend);
    }
}

Test(inner, a_library_that_is_loaded_between_jobs_is_found)
{
    PLAIT_SCOPE("inner_threads=1");
    assert_ok(plait_map(&(plait_job){.fn = do_nothing, .count = 4}));
    load_openblas("pthread");
    expect_limit("workers=2", 1);
}

Test(inner, a_warm_worker_follows_each_job)
{
    unsetenv("OPENBLAS_NUM_THREADS");
    load_openblas("pthread");
    PLAIT_SCOPE("backend=fork fork.warm=on workers=2");
    cr_assert_eq(expect_limit("inner_threads=1", 1).variable, 1);
    cr_assert_eq(expect_limit("inner_threads=keep", OWN).variable, 0);
    cr_assert_eq(expect_limit("inner_threads=2", 2).variable, 2);
}

static int count_threads(const plait_call *call)
{
    *(size_t *)call->out = test_thread_count();
    return 0;
}

Test(inner, a_forked_worker_starts_no_threads_for_a_limit_of_one)
{
    load_openblas("pthread");
    size_t threads[2];
    for (size_t i = 0; i < 2; i++) {
        PLAIT_SCOPE(i == 0 ? "backend=fork" : "backend=fork inner_threads=1");
        assert_ok(plait_map(&(plait_job){
            .fn = count_threads, .count = 1, .out = &threads[i], .out_size = sizeof *threads}));
    }
    cr_assert_eq(threads[1], threads[0]);
}

Test(inner, a_bad_value_is_refused)
{
    static const char *const bad[] = {"inner_threads=0", "inner_threads=kept", "inner_threads=-1",
                                      "inner_threads=50%", "inner_threads=4097"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        assert_code(plait_push(bad[i]), PLAIT_ECONFIG);
        assert_message("keep, share");
    }
}
