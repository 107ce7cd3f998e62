/* Assertions. CHECK and OK serve in any program and process; the rest need Criterion. */
#ifndef TESTS_SUPPORT_CHECK_H
#define TESTS_SUPPORT_CHECK_H

#include <plait.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))
#define OK(call) CHECK((call) == PLAIT_OK)
/* Prints the place, errno and the library's latest error, and aborts. */
_Noreturn void check_failed(const char *what, const char *file, int line);

/* The call gives this code. */
#define assert_code(call, expected)                                                                \
    do {                                                                                           \
        const int got_ = (call);                                                                   \
        cr_assert_eq(got_, (expected), "%s gave %s: %s", #call, plait_code_name(got_),             \
                     plait_last_error()->message);                                                 \
    } while (0)
#define assert_ok(call) assert_code(call, PLAIT_OK)
#define assert_contains(text, part)                                                                \
    cr_assert(strstr((text), (part)) != NULL, "no \"%s\" in: %s", (part), (text))
#define assert_message(part) assert_contains(plait_last_error()->message, part)

#endif
