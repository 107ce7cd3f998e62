#include "common.h"

#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>

const plait_host *demo_host;

const char *format(const char *pattern, ...)
{
    static char texts[16][PATH_MAX];
    static size_t used;
    char *text = texts[used++ % COUNT(texts)];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(text, sizeof *texts, pattern, arguments);
    va_end(arguments);
    return text;
}

const char *scratch(void)
{
    static const char *directory;
    if (directory == NULL)
        directory = test_directory();
    return directory;
}

const char *write_bytes(const char *name, const void *bytes, size_t size)
{
    char *path = (char *)format("%s/%s", scratch(), name);
    for (char *slash = path + strlen(scratch()); (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        mkdir(path, 0755);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    cr_assert_not_null(file, "cannot write %s", path);
    cr_assert_eq(fwrite(bytes, 1, size, file), size);
    cr_assert_eq(fclose(file), 0);
    return path;
}

const char *write_file(const char *name, const char *text)
{
    return write_bytes(name, text, strlen(text));
}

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
