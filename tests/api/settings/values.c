/* What each type of setting accepts, and what is said of the rest. */
#include "support/settings.h"

TestSuite(values, .init = register_demo, .timeout = 120);

Test(values, whole_numbers_are_read_in_every_spelling)
{
    static const struct {
        const char *key;
        const char *text;
        int64_t integer;
    } cases[] = {{"demo.flag", "yes", 1},
                 {"demo.flag", "On", 1},
                 {"demo.flag", "TRUE", 1},
                 {"demo.flag", "1", 1},
                 {"demo.flag", "No", 0},
                 {"demo.flag", "off", 0},
                 {"demo.flag", " false ", 0},
                 {"demo.flag", "0", 0},
                 {"demo.max_count", "010", 10},
                 {"demo.max_count", "+4", 4},
                 {"demo.max_count", "9223372036854775807", INT64_MAX},
                 {"demo.size", "100", 100},
                 {"demo.size", "64k", 65536},
                 {"demo.size", "8 MiB", 8 << 20},
                 {"demo.size", "1.5gb", 3 << 29},
                 {"demo.size", "2T", 2LL << 40},
                 {"demo.mode", "FAST", 1},
                 {"progress", "yes", 1},
                 {"progress", "false", 2}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        test_push("%s='%s'", cases[i].key, cases[i].text);
        cr_assert_eq(setting(cases[i].key).integer, cases[i].integer, "%s", cases[i].text);
        plait_pop();
    }
}

Test(values, times_are_read_with_units)
{
    static const struct {
        const char *text;
        double seconds;
    } cases[] = {{"30", 30},   {"250ms", 0.25},   {".5s", 0.5},    {"1.5 min", 90},
                 {"2H", 7200}, {"1 day", 86400.}, {"100us", 1e-4}, {"Never", PLAIT_FOREVER}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        test_push("demo.time='%s'", cases[i].text);
        cr_assert_eq(setting("demo.time").seconds, cases[i].seconds, "%s", cases[i].text);
        plait_pop();
    }
}

Test(values, nothing_doubtful_is_guessed_at)
{
    static const char *const cases[] = {"demo.flag=maybe",
                                        "demo.flag=",
                                        "demo.flag=2",
                                        "demo.max_count=-1",
                                        "demo.max_count=4x",
                                        "demo.max_count=0x10",
                                        "demo.max_count=1,000",
                                        "demo.max_count=1.000",
                                        "demo.max_count='1 000'",
                                        "demo.max_count=9223372036854775808",
                                        "demo.max_count=99999999999999999999",
                                        "demo.size=k",
                                        "demo.size=1,5M",
                                        "demo.size=99999999T",
                                        "demo.time=1.2.3",
                                        "demo.time=nan",
                                        "demo.time=1h30m",
                                        "demo.time=-1s",
                                        "demo.mode=fast.",
                                        "demo.mode=\xef\xbd\x86\xef\xbd\x81st",
                                        "stack_size=127k",
                                        "stack_size=65G",
                                        "lock.poll_min=never",
                                        "workers=0",
                                        "workers=-0",
                                        "workers=0%",
                                        "workers=-50%",
                                        "workers=4097",
                                        "workers=2.5",
                                        "workers=",
                                        "backend=,"};
    for (size_t i = 0; i < COUNT(cases); i++) {
        cr_assert_eq(plait_push(cases[i]), PLAIT_ECONFIG, "%s", cases[i]);
        assert_message("bad value");
        plait_pop();
    }
}

Test(values, a_bad_one_names_its_key_its_variable_and_what_is_accepted)
{
    setenv("PLAIT_MAX_DELIVERIES", "many", 1);
    assert_code(plait_settings_reload(), PLAIT_ECONFIG);
    cr_assert_str_eq(plait_last_error()->message,
                     "bad value \"many\" for max_deliveries (from PLAIT_MAX_DELIVERIES); expected "
                     "a whole number from 1 to 1000");
    assert_code(plait_setting_get("workers", &(plait_value){0}), PLAIT_ECONFIG);
    use_variable("PLAIT_MAX_DELIVERIES", "1000");
    cr_assert_eq(setting("max_deliveries").integer, 1000);
}

Test(values, a_plugins_bad_one_counts_when_the_plugin_is_used)
{
    use_variable("PLAIT_DEMO_MODE", "quick");
    assert_setting("workers", "auto", "default");
    assert_code(plait_setting_get("demo.mode", &(plait_value){0}), PLAIT_ECONFIG);
    assert_message("for demo.mode (from PLAIT_DEMO_MODE); expected slow or fast");
}

Test(values, a_bad_secret_is_not_quoted)
{
    assert_code(plait_push("demo.pin=hunter2"), PLAIT_ECONFIG);
    assert_message("bad value \"***\" for demo.pin");
    plait_pop();
}

static void copy_text(const plait_setting_info *info, void *context)
{
    *(const char **)context = format("%s", info->text);
}

Test(values, the_second_word_of_a_secret_is_not_quoted)
{
    cr_assert_eq(plait_push("demo.secret=correct horse"), PLAIT_ECONFIG);
    assert_message("after the value of demo.secret");
    cr_assert_null(strstr(plait_last_error()->message, "horse"));
}

Test(values, a_listing_hides_the_passwords_of_urls)
{
    static const char *const cases[][2] = {
        {"redis://host:6379/2", "redis://host:6379/2"},
        {"redis://ann:pw@host:1", "redis://ann:***@host:1"},
        {"rediss://:p@s/s:w#d@host", "rediss://:***@host"},
        {"redis://password@host", "redis://***@host"},
        {"ann:pw@host", "ann:***@host"},
        {"unix:///run/r.sock?db=1&Password=p&w", "unix:///run/r.sock?db=1&Password=***"},
        {"unix:///run/r.sock?db=1", "unix:///run/r.sock?db=1"},
        {"redis://[::1]:7", "redis://[::1]:7"},
        {"pw", "***"},
        {"host:6380,password=pw,ssl=True", "***"},
        {"host:6380,password=p@w", "***"},
        {"rediss://host:6380,password=pw", "rediss://***"},
        {"redis://host/0?key=pw", "redis://host/0?key=***"},
        {"redis://host?pw==", "redis://host?***"},
        {"redis://host?db=1pw", "redis://host?db=***"},
        {"redis://ann:pw", "redis://***"},
        {"redis://pw:@host", "redis://***@host"},
        {"redis://host#pw", "redis://***"},
        {"https://host/hooks/pw", "https://***"},
        {"sentinel://:pw@a:1;sentinel://:pw@b:2", "sentinel://***"},
        {"redis://host?password=p@w", "redis://***"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *shown = NULL;
        test_push("demo.url=%s", cases[i][0]);
        assert_ok(plait_settings_list("demo.url", copy_text, &shown));
        cr_assert_str_eq(shown, cases[i][1]);
        cr_assert_str_eq(setting("demo.url").text, cases[i][0]);
        plait_pop();
    }
}

Test(values, null_pointers_are_refused)
{
    assert_code(plait_setting_get(NULL, &(plait_value){0}), PLAIT_EINVAL);
    assert_code(plait_setting_get("workers", NULL), PLAIT_EINVAL);
    assert_code(plait_settings_list(NULL, NULL, NULL), PLAIT_EINVAL);
    assert_code(plait_plugins_list(NULL, NULL, NULL), PLAIT_EINVAL);
    assert_code(plait_plugin_register(NULL), PLAIT_EINVAL);
    assert_code(plait_scope_capture(NULL), PLAIT_EINVAL);
    plait_scope_free(NULL);
}
