/* The functions that PLAIT_TASK has named. */
#ifndef PL_TASKS_H
#define PL_TASKS_H

#include "worker/build.h"

#include <plait/task.h>

#include <stdbool.h>

/* The strings live as long as the function. */
typedef struct pl_task_name {
    const char *name;
    const char *file;
    char build[PL_BUILD_SIZE]; /* of the object that holds it */
    const char *library;       /* that object's absolute path; NULL if it is the program or Plait */
    bool is_plaits;            /* so that any worker has it */
} pl_task_name;

/* False if `fn` is no task. */
bool pl_task_describe(plait_fn *fn, pl_task_name *name);
int pl_task_find(const char *name, const char *file, const char *build, bool any_build,
                 plait_fn **fn);
uint64_t pl_tasks_epoch(void);
/* The program that serves the tasks of the libraries that its arguments name. NULL if Plait is
 * linked statically. */
const char *pl_worker_program(void);

/* For the transport host table. */
int pl_tasks_each(void (*each)(const char *task, const char *build, void *context), void *context);
const char *pl_program_build(void);

#endif
