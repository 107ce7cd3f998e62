#include "support/settings.h"

TestSuite(scopes, .init = register_demo, .timeout = 120);

static int leave_early(void)
{
    PLAIT_SCOPE("workers=7");
    for (;;) {
        PLAIT_SCOPE("workers=8");
        break;
    }
    return setting("workers").text[0];
}

Test(scopes, they_nest_and_end_on_every_way_out)
{
    PLAIT_SCOPE("workers=2 demo.mode=fast");
    cr_assert_eq(leave_early(), '7');
    {
        PLAIT_SCOPE("workers=3");
        assert_setting("demo.mode", "fast", "scope");
        goto out;
    }
out:
    assert_setting("workers", "2", "scope");
}

Test(scopes, they_nest_deeply_and_a_pop_too_many_does_nothing)
{
    for (int i = 0; i < 1000; i++)
        test_push("demo.max_count=%d", i);
    for (int i = 1000; i-- > 0; plait_pop())
        cr_assert_eq(setting("demo.max_count").integer, i);
    plait_pop();
    assert_setting("demo.max_count", "7", "default");
}

Test(scopes, a_default_yields_to_the_operator_and_to_an_enclosing_choice)
{
    assert_ok(use_config("schedule = static\n"));
    use_variable("PLAIT_WORKERS", "2");
    PLAIT_SCOPE("demo.size=1 demo.max_count?=1");
    PLAIT_SCOPE("schedule?=auto workers?=9 demo.size?=2 demo.max_count?=2 demo.text?=mine");
    cr_assert_str_eq(setting("schedule").text, "static");
    assert_setting("workers", "2", "PLAIT_WORKERS");
    assert_setting("demo.size", "1", "scope");
    assert_setting("demo.max_count", "2", "scope");
    assert_setting("demo.text", "mine", "scope");
    assert_code(plait_push("workers?=lots"), PLAIT_ECONFIG);
    plait_pop();
}

Test(scopes, spaces_and_quotes_are_understood)
{
    PLAIT_SCOPE(" Workers = 3\n\tdemo.url= demo.text=\"a \\\"b\\\" c=d\" log?='off' workers=4 ");
    assert_setting("workers", "4", "scope");
    assert_setting("demo.url", "", "scope");
    assert_setting("demo.text", "a \"b\" c=d", "scope");
}

Test(scopes, a_bad_one_is_pushed_and_fails_all_inside_it)
{
    static const char *const cases[][2] = {
        {"wrokers=2", "unknown setting \"wrokers\" (from scope); did you mean \"workers\"?"},
        {"demo.flga=1", "did you mean \"demo.flag\"?"},
        {"dmeo.flag=1", "did you mean \"demo.flag\"?"},
        {"max_count=1", "did you mean \"demo.max_count\"?"},
        {"zzzzzzzzzzzz=1", "`plait config` lists the settings"},
        {"workers=2 fork", "bad scope at \"fork\" (byte 11): expected key=value"},
        {"=2", "bad scope at \"=\" (byte 1)"},
        {"workers?", "bad scope at \"workers\""},
        {"demo.text='a", "the value of demo.text has no closing quote"},
        {"demo.text='a'b", "goes on after its closing quote"},
        {"schedule=\033[2J", "bad value \"\\x1b[2J\" for schedule (from scope)"}};
    PLAIT_SCOPE("workers=5");
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_code(plait_push(cases[i][0]), PLAIT_ECONFIG);
        assert_code(plait_push("workers=1"), PLAIT_ECONFIG);
        assert_code(plait_setting_get("workers", &(plait_value){0}), PLAIT_ECONFIG);
        assert_message(cases[i][1]);
        plait_pop();
        plait_pop();
        assert_setting("workers", "5", "scope");
    }
}

Test(scopes, null_and_overlong_ones_are_pushed_too)
{
    static char text[65538];
    memset(text, ' ', sizeof text - 1);
    PLAIT_SCOPE("workers=5");
    assert_code(plait_push(text), PLAIT_ECONFIG);
    assert_message("longer than 65536 bytes");
    plait_pop();
    assert_code(plait_push(NULL), PLAIT_EINVAL);
    assert_code(plait_setting_get("workers", &(plait_value){0}), PLAIT_EINVAL);
    plait_pop();
    assert_code(plait_scope_adopt(NULL), PLAIT_EINVAL);
    plait_pop();
    assert_setting("workers", "5", "scope");
}

static plait_scope *capture(const char *settings)
{
    plait_scope *scope = NULL;
    PLAIT_SCOPE(settings);
    assert_ok(plait_scope_capture(&scope));
    return scope;
}

Test(scopes, the_same_text_in_the_same_place_is_the_same_scope)
{
    char text[] = "workers=2";
    plait_scope *scopes[4] = {capture(text)};
    scopes[1] = capture("workers=2");
    text[8] = '3';
    scopes[2] = capture(text);
    PLAIT_SCOPE("schedule=static");
    scopes[3] = capture("workers=2");
    cr_assert(scopes[0] == scopes[1] && scopes[0] != scopes[2] && scopes[0] != scopes[3]);
    for (size_t i = 0; i < COUNT(scopes); i++)
        plait_scope_free(scopes[i]);
}

/* Ends with scopes still pushed, which a leak checker then looks for. */
static void *adopt_and_leave(void *scope)
{
    assert_setting("workers", "auto", "default");
    PLAIT_SCOPE("schedule=static");
    assert_ok(plait_scope_adopt(scope));
    plait_scope_free(scope);
    assert_setting("workers", "6", "scope");
    assert_setting("schedule", "auto", "default");
    plait_pop();
    assert_setting("schedule", "static", "scope");
    assert_ok(plait_push("workers=1"));
    return NULL;
}

Test(scopes, another_thread_has_none_until_it_adopts_one)
{
    pthread_t thread;
    plait_scope *scope = capture("workers=6");
    PLAIT_SCOPE("workers=2");
    cr_assert_eq(pthread_create(&thread, NULL, adopt_and_leave, scope), 0);
    cr_assert_eq(pthread_join(thread, NULL), 0);
    assert_setting("workers", "2", "scope");
}

static int read_then_push(const plait_call *call)
{
    plait_value value = {0};
    plait_pop();
    const int code = plait_setting_get("demo.max_count", &value);
    *(int64_t *)call->out = value.integer;
    return code != PLAIT_OK ? code : plait_push("demo.max_count=0");
}

Test(scopes, items_inherit_the_callers_and_cannot_change_it)
{
    EACH_BACKEND(backend, test_backends, "workers=2 demo.max_count=42")
    {
        int64_t seen[50] = {0};
        const plait_job job = {
            .fn = read_then_push, .count = COUNT(seen), .out = seen, .out_size = sizeof *seen};
        assert_ok(plait_map(&job));
        for (size_t i = 0; i < COUNT(seen); i++)
            cr_assert_eq(seen[i], 42, "item %zu on %s", i, backend);
        assert_setting("demo.max_count", "42", "scope");
    }
}
