/* The conformance suite, as `plait check` drives it. */
#ifndef CHECK_SUITE_H
#define CHECK_SUITE_H

#include <plait/task.h>

#include <stdbool.h>
#include <stddef.h>

typedef struct check {
    const char *name;
    unsigned needs; /* it applies to a plugin with all of these traits */
    void (*run)(void);
    const char *promise;
} check;

/* Every check in turn, then NULL. Check 0 applies to all plugins: it loads the plugin, and the
 * detail of its pass is the plugin's traits, as a number. */
const check *check_at(size_t position);

/* In the check's own process, which `command` started. Returns its exit status. */
int check_run(const check *which, const char *plugin, double time_limit, char *const *command);

typedef struct check_task {
    plait_task *task;
    struct check_task *next;
} check_task;

/* PLAIT_TASK, for a task that check_withdraw_tasks takes back. */
#define CHECK_TASK(function)                                                                       \
    PLAIT_TASK(function);                                                                          \
    __attribute__((constructor)) static void check_task_enter_##function(void)                     \
    {                                                                                              \
        static check_task entry = {&plait_task_of_##function, NULL};                               \
        check_task_add(&entry);                                                                    \
    }                                                                                              \
    struct check_task

void check_task_add(check_task *task);
/* The suite's tasks do what their `arg` says, so a worker that strangers reach must not have them.
 */
void check_withdraw_tasks(void);

typedef enum check_verdict { CHECK_PASSED, CHECK_FAILED, CHECK_SKIPPED } check_verdict;

typedef struct check_outcome {
    check_verdict verdict;
    double seconds;
    char detail[2400];
    char output[16384]; /* the end of what else the process printed */
} check_outcome;

/* Runs the check's process, and ends all that it leaves behind. If a signal that should end this
 * process arrives meanwhile, it does so afterwards. */
void check_supervise(const check *which, char *const *command, double time_limit,
                     check_outcome *outcome);

#endif
