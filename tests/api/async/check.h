/* For the plain programs here. */
#ifndef TESTS_ASYNC_CHECK_H
#define TESTS_ASYNC_CHECK_H

#include <plait.h>

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition,                            \
                    plait_last_error()->message);                                                  \
            abort();                                                                               \
        }                                                                                          \
    } while (0)
#define OK(call) CHECK((call) == PLAIT_OK)

#endif
