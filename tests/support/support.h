/* This build, its backends, and what the process has open. A fixture that cannot do its job aborts
 * the test. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include "support/check.h"
#include "support/events.h"

extern const char *const test_srcdir;
extern const char *const test_builddir;

/* The prefix of a build of the first release, or NULL where the source has no history. The first
 * call in a build tree takes up to a minute. */
const char *test_released(void);

/* The backends of this build that need no server, and the teams among them. NULL ends each. */
extern const char *const test_backends[];
extern const char *const test_teams[];

/* Runs the statement after it once for each of `list`, under "backend=NAME" and `settings`. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_BACKEND(name, list, settings)                                                         \
    for (const char *const *at_ = (list), *name = NULL;                                            \
         (name = *at_) != NULL && test_push("backend=%s %s", name, (settings));                    \
         plait_pop(), at_++)
/* NOLINTEND(bugprone-macro-parentheses) */

bool test_push(const char *format, ...) PLAIT_PRINTF(1, 2);

/* A new directory, removed with all in it when this process exits. */
const char *test_directory(void);

/* How many of each this process has now. */
size_t test_thread_count(void);
size_t test_fd_count(void);

#endif
