/* Tasks, and programs that serve as workers. Include <plait.h>. */
#ifndef PLAIT_TASK_H
#define PLAIT_TASK_H

#include <plait/map.h>

PLAIT_BEGIN_DECLS

/* At file scope: lets `function` run on warm workers and other machines. It promises that `in`,
 * `out` and `arg` hold no pointers, and that the function reads no global set after start-up. */
#define PLAIT_TASK(function)                                                                       \
    static plait_task plait_task_of_##function = {function, #function, __FILE__, {0, 0}};          \
    __attribute__((constructor)) static void plait_task_enter_##function(void)                     \
    {                                                                                              \
        plait_task_add(&plait_task_of_##function);                                                 \
    }                                                                                              \
    __attribute__((destructor)) static void plait_task_leave_##function(void)                      \
    {                                                                                              \
        plait_task_remove(&plait_task_of_##function);                                              \
    }                                                                                              \
    struct plait_task

/* What PLAIT_TASK expands to. The struct is borrowed until it is removed. A name may be
 * "NAME/VARIANT": a cluster sends its jobs only to workers with the same variant, and a worker that
 * a launcher starts may have the plain NAME. */
typedef struct plait_task {
    plait_fn *fn;
    const char *name;
    const char *file;
    void *internal[2];
} plait_task;

/* Registers a task, and withdraws it. PLAIT_TASK calls these when its program or library is
 * loaded and unloaded. */
PLAIT_API void plait_task_add(plait_task *task);
PLAIT_API void plait_task_remove(plait_task *task);

/* 1 if this process was started to serve another's jobs, else 0. Ask first thing in main. */
PLAIT_API int plait_is_worker(void);

/* Runs other processes' items until told to stop. Returns an exit status for main. */
PLAIT_API int plait_serve(void);

/* Sets `*shared` to 1 if every worker of the scope's backend sees the directory `path` as the
 * caller does, else to 0. It writes a small file there, and removes it. */
PLAIT_API int plait_workers_share(const char *path, int *shared);

PLAIT_END_DECLS

#endif
