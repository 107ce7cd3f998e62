/* Config files, variables, and a plugin with settings. Criterion gives each test a process of its
 * own. */
#ifndef TESTS_SUPPORT_SETTINGS_H
#define TESTS_SUPPORT_SETTINGS_H

#include "support/scratch.h"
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

/* Makes this the file that PLAIT_CONFIG names, and returns what reloading gives. */
int use_config(const char *text);
void use_variable(const char *name, const char *text);

plait_value setting(const char *name);

/* Registers a team "demo" with one setting of each type, and keeps the host's table. */
void register_demo(void);
extern const plait_host *demo_host;
int demo_team(plait_work work, unsigned workers);

#endif
