/* What the suites share. A helper that cannot do its job aborts the test. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <plait.h>

#include <stdatomic.h>
#include <stdbool.h>

/* For Criterion: the call gives this code; the latest error's message holds this text. */
#define assert_code(call, expected)                                                                \
    do {                                                                                           \
        const int got_ = (call);                                                                   \
        cr_assert_eq(got_, (expected), "%s gave %s: %s", #call, plait_code_name(got_),             \
                     plait_last_error()->message);                                                 \
    } while (0)
#define assert_ok(call) assert_code(call, PLAIT_OK)
#define assert_message(part)                                                                       \
    cr_assert(strstr(plait_last_error()->message, (part)) != NULL, "no \"%s\" in: %s", (part),     \
              plait_last_error()->message)

extern const char *const test_srcdir;
extern const char *const test_builddir;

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

/* Zeroed memory that forked processes share. */
void *test_shared(size_t size);

/* Counts up, and wakes whoever awaits it, in any process that shares the counter. */
void test_signal(atomic_uint *counter);
/* Waits until the counter reaches `target`; false after 60 seconds. */
bool test_await(atomic_uint *counter, unsigned target);

/* A new directory, removed with all in it when this process exits. */
const char *test_directory(void);

/* How many of each this process has now. */
size_t test_thread_count(void);
size_t test_fd_count(void);

#endif
