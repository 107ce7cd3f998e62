/* What the suites of settings share. Criterion gives each test a process of its own. */
#ifndef TESTS_SETTINGS_COMMON_H
#define TESTS_SETTINGS_COMMON_H

#include "support/support.h"

#include <plait/plugin.h>

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define assert_setting(name, expected, from)                                                       \
    do {                                                                                           \
        const plait_value value_ = setting(name);                                                  \
        cr_assert_str_eq(value_.text, (expected));                                                 \
        cr_assert_str_eq(value_.origin, (from));                                                   \
    } while (0)

/* The text lasts for the next 15 calls. */
const char *format(const char *pattern, ...) PLAIT_PRINTF(1, 2);

/* This test's directory. */
const char *scratch(void);
/* Writes a file below it, with any directories that it needs, and returns its path. */
const char *write_bytes(const char *name, const void *bytes, size_t size);
const char *write_file(const char *name, const char *text);
/* Makes this the file that PLAIT_CONFIG names, and returns what reloading gives. */
int use_config(const char *text);
void use_variable(const char *name, const char *text);

plait_value setting(const char *name);

/* Registers a team "demo" with one setting of each type, and keeps the host's table. */
void register_demo(void);
extern const plait_host *demo_host;
int demo_team(plait_work work, unsigned workers);

#endif
