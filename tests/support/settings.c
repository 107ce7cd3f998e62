#include "support/settings.h"

const plait_host *demo_host;

int use_config(const char *text)
{
    setenv("PLAIT_CONFIG", write_file("test.conf", text), 1);
    return plait_settings_reload();
}

void use_variable(const char *name, const char *text)
{
    setenv(name, text, 1);
    assert_ok(plait_settings_reload());
}

plait_value setting(const char *name)
{
    plait_value value = {0};
    assert_ok(plait_setting_get(name, &value));
    return value;
}

int demo_team(plait_work work, unsigned workers)
{
    (void)workers;
    demo_host->join(work);
    return PLAIT_OK;
}

static const plait_plugin *demo_init(const plait_host *host)
{
    static const plait_setting settings[] = {
        {"text", PLAIT_SETTING_TEXT, 0, "plain", "Text", NULL},
        {"flag", PLAIT_SETTING_BOOLEAN, 0, "no", "A flag", NULL},
        {"max_count", PLAIT_SETTING_INTEGER, 0, "7", "A number", NULL},
        {"size", PLAIT_SETTING_SIZE, 0, "1k", "A size", NULL},
        {"time", PLAIT_SETTING_DURATION, 0, "1s", "A time", NULL},
        {"mode", PLAIT_SETTING_CHOICE, 0, "slow", "A choice", "slow|fast"},
        {"url", PLAIT_SETTING_TEXT, PLAIT_SETTING_URL, "", "An address", NULL},
        {"pin", PLAIT_SETTING_INTEGER, PLAIT_SETTING_SECRET, "0", "A secret", NULL},
        {0}};
    static const plait_plugin plugin = {
        .size = sizeof plugin, .name = "demo", .settings = settings, .team = demo_team};
    demo_host = host;
    return &plugin;
}

void register_demo(void)
{
    assert_ok(plait_plugin_register(demo_init));
}
