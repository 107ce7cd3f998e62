/* Finding plugins, and each reason to refuse one. */
#include "support/settings.h"

#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(loader, .timeout = 120);

/* Copies at most `most` bytes of the fixture. */
static const char *install_part(const char *name, size_t most)
{
    static char bytes[1 << 22];
    FILE *file = fopen(format("%s/tests/api/settings/.libs/fixture.so", test_builddir), "r");
    cr_assert_not_null(file);
    const size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    return write_bytes(name, bytes, size < most ? size : most);
}

static const char *install(const char *name)
{
    return install_part(name, SIZE_MAX);
}

static plait_plugin_info found;

static void note(const plait_plugin_info *info, void *context)
{
    (void)context;
    found = *info;
}

static int load(const char *name)
{
    return plait_plugins_list(name, note, NULL);
}

Test(loader, the_path_is_searched_in_order_and_before_the_librarys_directory)
{
    install("a/plait-one.so");
    install("b/plait-one.so");
    install("b/plait-serial.so");
    test_push("plugin_path=/nonexistent:%s/a:%s/b", scratch(), scratch());
    assert_ok(load("one"));
    cr_assert_str_eq(found.path, format("%s/a/plait-one.so", scratch()));
    cr_assert_eq(found.plugin->capabilities, PLAIT_CAP_SHARED_MEMORY);
    assert_ok(load("serial"));
    cr_assert_str_eq(found.path, format("%s/b/plait-serial.so", scratch()));
    assert_ok(load("pthreads"));
    cr_assert_not_null(strstr(found.path, "/plait/plait-pthreads.so"));
}

Test(loader, the_current_directory_is_searched_only_on_request)
{
    install("plait-here.so");
    install("plait/plait-here.so");
    install("plait-x/y.so");
    cr_assert_eq(chdir(scratch()), 0);
    assert_code(load("here"), PLAIT_EBACKEND);
    test_push("plugin_path=:/nonexistent::");
    assert_code(load("here"), PLAIT_EBACKEND);
    test_push("plugin_path=.");
    assert_code(load("x/../plait-here"), PLAIT_EBACKEND);
    assert_message("its directory in plugin_path");
    assert_ok(load("here"));
}

Test(loader, a_name_never_changes_its_file)
{
    install("a/plait-one.so");
    install("b/plait-one.so");
    cr_assert_eq(symlink("a", format("%s/link", scratch())), 0);
    test_push("plugin_path=%s/a", scratch());
    assert_ok(load("one"));
    test_push("plugin_path=%s/link", scratch());
    assert_ok(load("one"));
    test_push("plugin_path=%s/b", scratch());
    assert_code(load("one"), PLAIT_EBACKEND);
    assert_message(format("already uses %s/a/plait-one.so", scratch()));
}

Test(loader, a_scope_loads_the_plugin_whose_key_it_sets)
{
    install("plait-one.so");
    assert_code(plait_push(format("one.depth=10 plugin_path=%s", scratch())), PLAIT_ECONFIG);
    assert_message("for one.depth (from scope); expected a whole number from 1 to 9");
}

Test(loader, the_loading_thread_keeps_its_cpus)
{
    cpu_set_t before;
    cpu_set_t after;
    cr_assert_eq(sched_getaffinity(0, sizeof before, &before), 0);
    install("plait-one.so");
    test_push("plugin_path=%s", scratch());
    assert_ok(load("one"));
    cr_assert_eq(sched_getaffinity(0, sizeof after, &after), 0);
    cr_assert(CPU_EQUAL(&before, &after));
}

static int nothing(const plait_call *call)
{
    (void)call;
    return 0;
}

Test(loader, a_missing_backend_is_named_with_its_origin_and_never_skipped)
{
    use_variable("PLAIT_BACKEND", "Serial, frok");
    assert_code(plait_map(&(plait_job){.fn = nothing, .count = 1}), PLAIT_EBACKEND);
    assert_message("backend \"frok\" (from PLAIT_BACKEND) not found; available: ");
    assert_message("pthreads, ");
    test_push("backend=serial observers=serial");
    assert_code(plait_map(&(plait_job){.fn = nothing, .count = 1}), PLAIT_EBACKEND);
    assert_message("plugin \"serial\" (from scope) is not an observer");
}

Test(loader, each_bad_file_is_refused_with_its_reason)
{
    static const char *const cases[][2] = {{"text", "it is not a shared object"},
                                           {"short", "the file is cut short"},
                                           {"fifo", "it is not a regular file"},
                                           {"library", "it exports no plait_plugin_init"},
                                           {"serial", "No such file"},
                                           {"future", "it needs a newer Plait: plugin level"},
                                           {"renamed", "its file must be plait-original.so"}};
    write_file("plait-text.so",
               "This is no object file, though it is longer than the header of one.");
    install_part("plait-short.so", 2000);
    install("plait-future.so");
    install("plait-renamed.so");
    cr_assert_eq(chdir(scratch()), 0);
    cr_assert_eq(mkfifo("plait-fifo.so", 0600), 0);
    cr_assert_eq(symlink(format("%s/api/.libs/libplait.so", test_builddir), "plait-library.so"), 0);
    cr_assert_eq(symlink("nowhere", "plait-serial.so"), 0);
    test_push("plugin_path=%s", scratch());
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_code(load(cases[i][0]), PLAIT_EBACKEND);
        assert_message(format("cannot be loaded from %s/plait-%s.so: ", scratch(), cases[i][0]));
        assert_message(cases[i][1]);
    }
}

static const plait_plugin *offered;

static const plait_plugin *offer(const plait_host *host)
{
    demo_host = host;
    return offered;
}

static int acquire(plait_lock_claim *claim, double timeout)
{
    (void)claim, (void)timeout;
    return PLAIT_OK;
}

static int release(plait_lock_claim *claim)
{
    return acquire(claim, 0);
}

#define PLUGIN(...) (&(plait_plugin){.size = sizeof(plait_plugin), .name = "x", __VA_ARGS__})
#define LOCK(...) (&(plait_lock_backend){.size = sizeof(plait_lock_backend), __VA_ARGS__})
#define WITH(...) PLUGIN(.team = demo_team, .settings = (plait_setting[]){__VA_ARGS__, {0}})

Test(loader, each_bad_struct_is_refused_with_its_reason)
{
    const plait_transport bare = {.size = sizeof bare};
    const struct {
        const plait_plugin *plugin;
        const char *why;
    } cases[] = {
        {NULL, "returned NULL, and gave no reason"},
        {&(plait_plugin){.name = "x"}, "set `size` to sizeof(plait_plugin)"},
        {&(plait_plugin){.size = sizeof(plait_plugin), .name = "X/"}, "its `name` must be"},
        {PLUGIN(.level = PLAIT_PLUGIN_LEVEL + 1), "it needs a newer Plait"},
        {PLUGIN(.summary = "idle"), "it provides no team, transport, lock or observer"},
        {PLUGIN(.team = demo_team, .transport = &bare), "both a team and a transport"},
        {PLUGIN(.team = demo_team, .capabilities = PLAIT_CAP_ISOLATION), "only a transport"},
        {PLUGIN(.transport = &bare, .capabilities = PLAIT_CAP_SHARED_MEMORY), "only a team"},
        {PLUGIN(.transport = &bare), "lacks one of open, send, wait and close"},
        {PLUGIN(.transport = &(plait_transport){0}), "sizeof(plait_transport)"},
        {PLUGIN(.lock = LOCK(.acquire = acquire)), "lacks acquire or release"},
        {PLUGIN(.lock = LOCK(.acquire = acquire, .release = release, .flags = PLAIT_LOCK_LEASED)),
         "lacks renew"},
        {WITH({.key = "a b"}), "its setting \"a b\" is refused: its key"},
        {WITH({.key = "a", .flags = 1U << 20}), "need a newer Plait"},
        {WITH({.key = "a", .type = PLAIT_SETTING_SIZE, .fallback = "big"}), "its own default"},
        {WITH({.key = "a"}, {.key = "A"}), "it is declared twice"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        /* An init runs only until it has given a struct, so all cases share one. */
        static plait_plugin same;
        offered = cases[i].plugin != NULL ? memcpy(&same, cases[i].plugin, sizeof same) : NULL;
        assert_code(plait_plugin_register(offer), PLAIT_EBACKEND);
        assert_message(cases[i].why);
    }
    assert_code(plait_setting_get("x.a", &(plait_value){0}), PLAIT_ENOTFOUND);
}

Test(loader, a_shorter_struct_is_not_read_past_its_size)
{
    static const plait_plugin older = {.size = offsetof(plait_plugin, transport),
                                       .name = "older",
                                       .team = demo_team,
                                       .transport = (const plait_transport *)8};
    offered = &older;
    assert_ok(plait_plugin_register(offer));
    assert_ok(load("older"));
    cr_assert(found.path == NULL && found.plugin->transport == NULL);
    cr_assert_eq(found.plugin->size, sizeof(plait_plugin));
}

Test(loader, a_longer_struct_works_unless_it_asks_for_a_newer_host)
{
    static const struct {
        plait_plugin known;
        const char *more;
    } newer = {{.size = sizeof newer, .name = "newer", .team = demo_team}, "optional"};
    offered = &newer.known;
    assert_ok(plait_plugin_register(offer));
    PLAIT_SCOPE("backend=newer");
    assert_ok(plait_map(&(plait_job){.fn = nothing, .count = 10}));
}

Test(loader, a_name_is_registered_once)
{
    register_demo();
    register_demo();
    offered = &(plait_plugin){.size = sizeof(plait_plugin), .name = "demo", .team = demo_team};
    assert_code(plait_plugin_register(offer), PLAIT_ESTATE);
    assert_message("a plugin named \"demo\" is already in use");
}

static const plait_plugin *load_another(const plait_host *host)
{
    if (load("serial") != PLAIT_OK)
        host->fail(PLAIT_EBACKEND, "no helper: %s", host->last_error()->message);
    return NULL;
}

Test(loader, an_init_that_loads_a_plugin_gets_an_error_and_not_a_deadlock)
{
    assert_code(plait_plugin_register(load_another), PLAIT_EBACKEND);
    assert_message("no helper: ");
    assert_message("no plugin can be loaded while another one starts");
    assert_ok(load("serial"));
}
