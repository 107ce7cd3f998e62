/* Fails each of the library's allocations in turn. The linker sends them through here. */
#include "support/settings.h"

#include "settings/scope.h"

TestSuite(memory, .init = register_demo, .timeout = 120);

/* The allocations from `first_bad` until before `next_good` fail. */
static size_t allocations;
static size_t first_bad;
static size_t next_good;

static bool refuse(void)
{
    const size_t number = allocations++;
    return number >= first_bad && number < next_good;
}

#define WRAP(name, parameters, arguments)                                                          \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters;                                                                \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        return refuse() ? NULL : __real_##name arguments;                                          \
    }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(strdup, (const char *text), (text))

static bool worked(int code, int expected)
{
    cr_assert(code == expected || code == PLAIT_ENOMEM, "%s", plait_last_error()->message);
    return code == expected;
}

static void check_row(const plait_setting_info *info, void *context)
{
    (void)context;
    cr_assert(info->text != NULL && info->origin != NULL);
}

static void check_plugin(const plait_plugin_info *info, void *context)
{
    (void)context;
    cr_assert_fail("told of %s", info->name);
}

/* On a new thread, whose stack of scopes has yet to be made and then to grow. */
static void *use_everything(void *unused)
{
    plait_value value;
    worked(plait_settings_reload(), PLAIT_OK);
    for (int depth = 0; depth < 20; depth++)
        worked(plait_push(depth == 0 ? "demo.text='a b'" : ""), PLAIT_OK);
    if (worked(plait_setting_get("demo.text", &value), PLAIT_OK))
        cr_assert_str_eq(value.text, "a b");
    worked(plait_settings_list("demo.size", check_row, NULL), PLAIT_OK);
    worked(plait_plugins_list("absent", check_plugin, NULL), PLAIT_EBACKEND);
    for (int bad = 0; bad < 2; bad++) {
        worked(plait_push(bad == 0 ? "wrokers=1" : "workers=x"), PLAIT_ECONFIG);
        plait_pop();
    }
    for (int depth = 0; depth < 20; depth++)
        plait_pop();
    cr_assert(pl_self.context.scope == NULL && pl_self.context.pushed == 0);
    if (worked(plait_setting_get("demo.size", &value), PLAIT_OK))
        cr_assert_eq(value.integer, 2048);
    return unused;
}

Test(memory, a_failed_allocation_gives_an_error_or_the_right_answer)
{
    assert_ok(use_config("[demo]\nsize = '2k'\n"));
    for (int lasting = 0; lasting < 2; lasting++) {
        first_bad = 0;
        do {
            pthread_t thread;
            allocations = 0;
            next_good = lasting ? SIZE_MAX : first_bad + 1;
            cr_assert_eq(pthread_create(&thread, NULL, use_everything, NULL), 0);
            cr_assert_eq(pthread_join(thread, NULL), 0);
            next_good = 0;
        } while (first_bad++ < allocations);
        cr_assert_gt(first_bad, 40);
    }
}
