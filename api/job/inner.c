#include "job/inner.h"

#include "base/global.h"
#include "common/image.h"
#include "common/size.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct control {
    int (*get)(void);
    void (*set)(int);
    int before; /* OpenBLAS: its own number while ours is in force, else 0 */
} control;

/* It only grows, and its libraries are never unloaded, so it is read without the lock. */
typedef struct controls {
    atomic_uint count;
    control of[PL_INNER_LIBRARIES];
} controls;

/* Written under PL_GLOBAL_INNER. */
static controls openmp;
static controls openblas;
static pl_inner_limit *limits;
static atomic_int in_force;

static const struct {
    controls *kind;
    const char *get;
    const char *set;
} names[] = {{&openmp, "omp_get_max_threads", "omp_set_num_threads"},
             {&openblas, "openblas_get_num_threads", "openblas_set_num_threads"},
             {&openblas, "openblas_get_num_threads64_", "openblas_set_num_threads64_"}};

/* Returns whether it is new. */
static bool add(controls *kind, control found)
{
    pl_global_lock(PL_GLOBAL_INNER);
    unsigned at = 0;
    while (at < kind->count && kind->of[at].set != found.set)
        at++;
    const bool fresh = at == kind->count && at < PL_INNER_LIBRARIES;
    if (fresh) {
        kind->of[at] = found;
        kind->count = at + 1;
    }
    pl_global_unlock(PL_GLOBAL_INNER);
    return fresh;
}

/* By its file, since a library that an interpreter has loaded is not in the global scope. */
static bool look_in(const char *path, void *unused)
{
    (void)unused;
    const char *name = strrchr(path, '/') + 1;
    if (strstr(name, "omp") == NULL && strstr(name, "blas") == NULL)
        return false;
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    bool used = false;
    for (size_t i = 0; library != NULL && i < sizeof names / sizeof *names; i++) {
        const control found = {.get = (int (*)(void))dlsym(library, names[i].get),
                               .set = (void (*)(int))dlsym(library, names[i].set)};
        if (found.get != NULL && found.set != NULL && add(names[i].kind, found))
            used = true;
    }
    if (library != NULL && !used)
        dlclose(library);
    dlerror();
    return false;
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = info->dlpi_adds;
    return 1;
}

/* A forked child may find the loader's list locked for ever. So it does not ask whether anything
 * was loaded, and looks again whenever the limit changes. */
static void find_libraries(int threads)
{
    static _Atomic unsigned long long loads_seen;
    unsigned long long loads = 0;
    if (pl_forks == 0)
        dl_iterate_phdr(count_loads, &loads);
    if (pl_forks == 0 ? loads == loads_seen : threads == in_force)
        return;
    pl_image_files(look_in, NULL);
    loads_seen = loads;
}

static void save_openmp(pl_inner_limit *limit)
{
    limit->openmp_count = openmp.count;
    for (unsigned i = 0; i < limit->openmp_count; i++)
        limit->openmp_before[i] = openmp.of[i].get();
}

static void restore_openmp(const pl_inner_limit *limit)
{
    for (unsigned i = 0; i < limit->openmp_count; i++)
        openmp.of[i].set(limit->openmp_before[i]);
}

/* Gives OpenBLAS the lowest limit, or its own number back. */
static void apply(void)
{
    int lowest = 0;
    for (const pl_inner_limit *limit = limits; limit != NULL; limit = limit->next)
        lowest = lowest == 0 || limit->threads < lowest ? limit->threads : lowest;
    /* An OpenBLAS that is built on OpenMP sets this thread's limit too. */
    pl_inner_limit own;
    save_openmp(&own);
    for (control *blas = openblas.of; blas < openblas.of + openblas.count; blas++) {
        if (lowest == (blas->before != 0 ? in_force : 0))
            continue;
        const int now = blas->get();
        const int before = blas->before != 0 ? blas->before : now;
        const int wanted = lowest != 0 ? lowest : before;
        if (wanted != now)
            blas->set(wanted);
        blas->before = lowest != 0 ? before : 0;
    }
    restore_openmp(&own);
    in_force = lowest;
}

/* They belong to threads that the child does not have, or to jobs that it does not run. */
static void forget_limits(void)
{
    limits = NULL;
}

/* Puts `threads` in the place of what the limit was, if anything. */
static void change(pl_inner_limit *limit, int threads)
{
    if (threads != 0)
        find_libraries(threads);
    pl_global_lock(PL_GLOBAL_INNER);
    pl_global_on_fork(PL_GLOBAL_INNER, forget_limits);
    pl_inner_limit **link = &limits;
    while (*link != NULL && *link != limit)
        link = &(*link)->next;
    limit->next = *link != NULL ? limit->next : NULL;
    limit->threads = threads;
    *link = threads != 0 ? limit : limit->next;
    apply();
    pl_global_unlock(PL_GLOBAL_INNER);
}

/* It follows from the settings and not from the job, since BLAS may round differently with another
 * number of threads, and a job's own number of workers differs between backends. */
static int threads_of(const plait_scope *scope)
{
    if (!pl_inner_wanted(scope))
        return 0;
    const char *text = scope->core[PL_SET_INNER_THREADS].text;
    if (strcmp(text, "share") != 0)
        return (int)strtol(text, NULL, 10);
    const unsigned cpus = plait_cpus();
    return (int)pl_max(1, cpus / pl_scope_workers(scope, cpus));
}

void pl_inner_limit_process(pl_inner_limit *limit, const plait_scope *scope)
{
    *limit = (pl_inner_limit){0};
    if (pl_inner_wanted(scope))
        change(limit, threads_of(scope));
}

void pl_inner_limit_thread(pl_inner_limit *limit, const plait_scope *scope)
{
    pl_inner_limit_process(limit, scope);
    if (limit->threads == 0)
        return;
    save_openmp(limit);
    for (unsigned i = 0; i < limit->openmp_count; i++)
        openmp.of[i].set(limit->threads);
}

void pl_inner_end(pl_inner_limit *limit)
{
    if (limit->threads == 0)
        return;
    restore_openmp(limit);
    change(limit, 0);
}

/* Puts the limit in the environment. With 0, it restores the earlier values. */
static void set_variables(int threads)
{
    static struct {
        const char *name;
        char *before;
        bool ours;
    } variables[] = {{.name = "OMP_NUM_THREADS"},
                     {.name = "OPENBLAS_NUM_THREADS"},
                     {.name = "MKL_NUM_THREADS"},
                     {.name = "BLIS_NUM_THREADS"}};
    char number[16];
    snprintf(number, sizeof number, "%d", threads);
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *now = getenv(variables[i].name);
        if (!variables[i].ours) {
            free(variables[i].before);
            variables[i].before = now != NULL ? strdup(now) : NULL;
        }
        variables[i].ours = threads != 0;
        const char *wanted = threads != 0 ? number : variables[i].before;
        if (wanted == NULL)
            unsetenv(variables[i].name);
        else if (now == NULL || strcmp(now, wanted) != 0)
            setenv(variables[i].name, wanted, 1);
    }
}

void pl_inner_limit_worker(const plait_scope *scope)
{
    static pl_inner_limit standing;
    const int threads = threads_of(scope);
    if (threads != 0 || standing.threads != 0)
        set_variables(threads);
    if (threads != 0 || in_force != 0)
        change(&standing, threads);
}
