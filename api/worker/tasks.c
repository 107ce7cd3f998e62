#include "worker/tasks.h"

#include "base/error.h"
#include "base/global.h"
#include "common/buffer.h"
#include "common/image.h"
#include "common/library.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

enum { NEXT, HOME };

/* The object that holds a task. */
typedef struct home {
    char build[PL_BUILD_SIZE]; /* empty until it is needed */
    bool is_plaits;
    char library[]; /* empty for the program, and for Plait */
} home;

static char worker_program[PATH_MAX];

/* At load time, so that a later chdir cannot redirect it. */
__attribute__((constructor)) static void find_worker_program(void)
{
    if (!pl_serve_program((uintptr_t)find_worker_program, worker_program))
        worker_program[0] = '\0';
}

const char *pl_worker_program(void)
{
    return worker_program[0] != '\0' ? worker_program : NULL;
}

/* In a static program, Plait's image is the program's. */
static bool is_plaits(const plait_task *task)
{
    pl_image image;
    pl_image library;
    return pl_image_at((uintptr_t)task->fn, &image) &&
           pl_image_at((uintptr_t)is_plaits, &library) && image.bias == library.bias &&
           !pl_image_is_program(&image);
}

/* Now, while a library's relative path still means what it did to dlopen. NULL without memory. */
static home *find_home(const plait_task *task)
{
    char path[PATH_MAX];
    if (is_plaits(task) || !pl_library_path((uintptr_t)task->fn, path))
        path[0] = '\0';
    home *found = calloc(1, sizeof *found + strlen(path) + 1);
    if (found != NULL) {
        found->is_plaits = is_plaits(task);
        memcpy(found->library, path, strlen(path) + 1);
    }
    return found;
}

/* Under PL_GLOBAL_TASKS. */
static plait_task *tasks;
static char program_build[PL_BUILD_SIZE];
static _Atomic uint64_t epoch;

void plait_task_add(plait_task *task)
{
    if (task == NULL || task->fn == NULL || task->name == NULL || task->file == NULL)
        return;
    home *found = find_home(task);
    pl_global_lock(PL_GLOBAL_TASKS);
    const plait_task *known = tasks;
    while (known != NULL && known != task)
        known = known->internal[NEXT];
    if (known == NULL) {
        task->internal[NEXT] = tasks;
        task->internal[HOME] = found;
        tasks = task;
        epoch++;
    } else {
        free(found);
    }
    pl_global_unlock(PL_GLOBAL_TASKS);
}

void plait_task_remove(plait_task *task)
{
    pl_global_lock(PL_GLOBAL_TASKS);
    plait_task *before = NULL;
    plait_task *known = tasks;
    for (; known != NULL && known != task; known = known->internal[NEXT])
        before = known;
    if (known != NULL) {
        if (before != NULL)
            before->internal[NEXT] = task->internal[NEXT];
        else
            tasks = task->internal[NEXT];
        free(task->internal[HOME]);
        epoch++;
    }
    pl_global_unlock(PL_GLOBAL_TASKS);
}

uint64_t pl_tasks_epoch(void)
{
    return epoch;
}

static const char *own_build(void)
{
    pl_image image = {0};
    if (program_build[0] == '\0') {
        pl_image_at(getauxval(AT_ENTRY), &image);
        pl_build_name(&image, program_build);
    }
    return program_build;
}

const char *pl_program_build(void)
{
    pl_global_lock(PL_GLOBAL_TASKS);
    const char *build = own_build();
    pl_global_unlock(PL_GLOBAL_TASKS);
    return build;
}

static void build_of(plait_task *task, char *build)
{
    home *known = task->internal[HOME];
    if (known != NULL && known->build[0] != '\0') {
        memcpy(build, known->build, PL_BUILD_SIZE);
        return;
    }
    /* Plait's own tasks, and those of code that lies in no file, count as the program's. */
    pl_image image;
    if (!is_plaits(task) && pl_image_at((uintptr_t)task->fn, &image) &&
        !pl_image_is_program(&image))
        pl_build_name(&image, build);
    else
        memcpy(build, own_build(), PL_BUILD_SIZE);
    if (known != NULL)
        snprintf(known->build, sizeof known->build, "%s", build);
}

/* All at once, so that a worker that is forked afterwards never needs the loader's lock. */
static void name_builds(void)
{
    static uint64_t named_at;
    char build[PL_BUILD_SIZE];
    for (plait_task *task = tasks; named_at != epoch && task != NULL; task = task->internal[NEXT])
        build_of(task, build);
    named_at = epoch;
}

bool pl_task_describe(plait_fn *fn, pl_task_name *name)
{
    pl_global_lock(PL_GLOBAL_TASKS);
    plait_task *task = tasks;
    while (task != NULL && task->fn != fn)
        task = task->internal[NEXT];
    if (task != NULL) {
        name_builds();
        name->name = task->name;
        name->file = task->file;
        build_of(task, name->build);
        const home *known = task->internal[HOME];
        name->library = known != NULL && known->library[0] != '\0' ? known->library : NULL;
        name->is_plaits = known != NULL && known->is_plaits;
    }
    pl_global_unlock(PL_GLOBAL_TASKS);
    return task != NULL;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

/* What follows a slash only tells a cluster's pools apart. */
static bool is_same_name(const char *ours, const char *wanted)
{
    const size_t size = strlen(ours);
    return strncmp(ours, wanted, size) == 0 && (wanted[size] == '\0' || wanted[size] == '/');
}

typedef struct match {
    plait_fn *fn;
    bool ambiguous;
} match;

static void add_match(match *found, plait_fn *fn)
{
    found->ambiguous = found->ambiguous || (found->fn != NULL && found->fn != fn);
    found->fn = fn;
}

int pl_task_find(const char *name, const char *file, const char *build, bool any_build,
                 plait_fn **fn)
{
    match same = {0};
    match other = {0}; /* another build may come from another directory */
    char ours[PL_BUILD_SIZE] = "";
    pl_global_lock(PL_GLOBAL_TASKS);
    for (plait_task *task = tasks; task != NULL; task = task->internal[NEXT]) {
        if (!is_same_name(task->name, name) || strcmp(base_name(task->file), base_name(file)) != 0)
            continue;
        build_of(task, ours);
        const bool exact =
            is_plaits(task) || (strcmp(ours, build) == 0 && strcmp(task->file, file) == 0);
        add_match(exact ? &same : &other, task->fn);
    }
    pl_global_unlock(PL_GLOBAL_TASKS);

    const match found = same.fn != NULL ? same : other;
    *fn = found.fn;
    if (found.fn == NULL)
        return pl_fail(PLAIT_EBACKEND,
                       "the worker has no task \"%s\" (%s); start workers from the same program, "
                       "and load the library that holds it before plait_serve",
                       name, file);
    if (same.fn == NULL && !any_build)
        return pl_fail(PLAIT_EBACKEND,
                       "task \"%s\" is from build %s, but the worker runs build %s; restart the "
                       "workers, or set any_build=true",
                       name, build, ours);
    if (found.ambiguous)
        return pl_fail(PLAIT_EBACKEND, "the worker has two tasks \"%s\" in %s; rename one", name,
                       file);
    return PLAIT_OK;
}

int pl_tasks_each(void (*each)(const char *task, const char *build, void *context), void *context)
{
    pl_buffer list = {0};
    pl_global_lock(PL_GLOBAL_TASKS);
    for (plait_task *task = tasks; task != NULL; task = task->internal[NEXT]) {
        char build[PL_BUILD_SIZE];
        build_of(task, build);
        pl_buffer_add_text(&list, task->name);
        pl_buffer_add_text(&list, build);
    }
    pl_global_unlock(PL_GLOBAL_TASKS);
    const int code = list.failed ? pl_fail_memory() : PLAIT_OK;
    for (pl_reader reader = {list.data, list.size, false}; code == PLAIT_OK && reader.left > 0;) {
        const char *name = pl_read_field(&reader).data;
        each(name, pl_read_field(&reader).data, context);
    }
    pl_buffer_free(&list);
    return code;
}
