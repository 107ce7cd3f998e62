/* The conformance suite, as `plait check` drives it. */
#ifndef CHECK_SUITE_H
#define CHECK_SUITE_H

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
