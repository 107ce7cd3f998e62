/* What traces hold, for failures and for deaths. */
#include "config.h"

#include "support/support.h"

#include <criterion/criterion.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* Each of these keeps its frame: it is not inlined, and has work left after its call. */
#define FRAME __attribute__((noinline)) static int
#define KEEPING_FRAME(call)                                                                        \
    const volatile int value_ = (call);                                                            \
    return value_

static void setup(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

TestSuite(trace, .init = setup, .timeout = 120);

/* The functions of the last error's trace, with a space after each. */
static const char *functions(void)
{
    static char names[8192];
    size_t size = 0;
    names[0] = '\0';
    for (const char *line = plait_error_trace(plait_last_error()); *line != '\0';
         line = strchr(line, '\n') + 1)
        size +=
            snprintf(names + size, sizeof names - size, "%.*s ", (int)strcspn(line, " \n"), line);
    return names;
}

#define assert_functions(expected) cr_assert_str_eq(functions(), expected)

static void assert_ends_with(const char *end)
{
    const char *names = functions();
    cr_assert(strlen(names) >= strlen(end) && !strcmp(names + strlen(names) - strlen(end), end),
              "%s", names);
}

static int run(plait_fn *fn, double timeout)
{
    return plait_map(&(plait_job){.fn = fn, .count = 4, .timeout = timeout});
}

enum { LINE_OF_FAILURE = __LINE__ + 3 };
FRAME check_row(const plait_call *call)
{
    KEEPING_FRAME(plait_fail(call, "bad row"));
}

FRAME failing_item(const plait_call *call)
{
    KEEPING_FRAME(check_row(call));
}
PLAIT_TASK(failing_item);

Test(trace, of_a_failure_has_the_users_frames_alone_on_every_backend)
{
    EACH_BACKEND(name, test_backends, "workers=2")
    {
        assert_code(run(failing_item, 0), PLAIT_EFAILED);
        assert_functions("check_row failing_item ");
    }
    PLAIT_SCOPE("backend=fork fork.warm=yes");
    assert_code(run(failing_item, 0), PLAIT_EFAILED);
    assert_functions("check_row failing_item ");
}

#ifdef HAVE_LIBDW
static void assert_place(const char *function, int line)
{
    char place[64];
    snprintf(place, sizeof place, "%s (trace.c:%d)\n", function, line);
    const char *trace = plait_error_trace(plait_last_error());
    cr_assert(strstr(trace, place) != NULL, "no %s in:\n%s", place, trace);
}

Test(trace, is_resolved_only_when_asked_for)
{
    enum { COUNT = 20000 };
    assert_code(plait_map(&(plait_job){.fn = failing_item, .count = COUNT, .keep_going = 1}),
                PLAIT_EFAILED);
    cr_assert_null(dlopen("libdw.so.1", RTLD_NOW | RTLD_NOLOAD));
    assert_place("check_row", LINE_OF_FAILURE);
    cr_assert_not_null(dlopen("libdw.so.1", RTLD_NOW | RTLD_NOLOAD));
}

enum { LINE_OF_INLINED = __LINE__ + 3, LINE_OF_INLINING = __LINE__ + 8 };
__attribute__((always_inline)) static inline int inlined(const plait_call *call)
{
    KEEPING_FRAME(plait_fail(call, "inlined"));
}

FRAME inlining_item(const plait_call *call)
{
    KEEPING_FRAME(inlined(call));
}

Test(trace, shows_inlined_functions)
{
    PLAIT_SCOPE("backend=fork");
    assert_code(run(inlining_item, 0), PLAIT_EFAILED);
    assert_functions("inlined inlining_item ");
    assert_place("inlined", LINE_OF_INLINED);
    assert_place("inlining_item", LINE_OF_INLINING);
}
#endif

static int (*volatile doom)(void);

FRAME doomed_item(const plait_call *call)
{
    (void)call;
    KEEPING_FRAME(doom());
}

FRAME fault(void)
{
    static volatile int *volatile nowhere = (int *)64;
    return *nowhere;
}

FRAME give_up(void)
{
    abort();
}

FRAME leave(void)
{
    exit(3);
}

FRAME spin(void)
{
    static volatile bool forever = true;
    while (forever)
        continue;
    return 0;
}

FRAME overflow(void)
{
    KEEPING_FRAME(doom());
}

static int run_doomed(int (*how)(void), double timeout)
{
    PLAIT_SCOPE("backend=fork workers=1");
    doom = how;
    return run(doomed_item, timeout);
}

Test(trace, of_a_crash_starts_where_it_happened)
{
    assert_code(run_doomed(fault, 0), PLAIT_ECRASHED);
    assert_functions("fault doomed_item ");
    assert_message("in fault (");
}

Test(trace, of_an_abort_or_an_exit_leaves_out_the_c_library)
{
    assert_code(run_doomed(give_up, 0), PLAIT_ECRASHED);
    assert_ends_with("give_up doomed_item ");
    cr_assert_null(strstr(functions(), "raise"));
    assert_code(run_doomed(leave, 0), PLAIT_ECRASHED);
    assert_functions("leave doomed_item ");
}

Test(trace, of_a_call_through_a_bad_pointer_shows_the_caller)
{
    assert_code(run_doomed((int (*)(void))64, 0), PLAIT_ECRASHED);
    assert_functions("doomed_item ");
}

Test(trace, of_a_timeout_shows_where_the_item_was)
{
    assert_code(run_doomed(spin, 0.3), PLAIT_ETIMEOUT);
    assert_functions("spin doomed_item ");
}

Test(trace, of_a_stack_overflow_is_cut_short)
{
    assert_code(run_doomed(overflow, 0), PLAIT_ECRASHED);
    assert_ends_with("overflow overflow ... ");
}

FRAME users_code(void *call)
{
    KEEPING_FRAME(check_row(call));
}

FRAME framework(const plait_call *call)
{
    KEEPING_FRAME(plait_trace_start(users_code, (void *)call));
}

Test(trace, ends_at_a_frameworks_marker)
{
    EACH_BACKEND(name, test_backends, "")
    {
        assert_code(run(framework, 0), PLAIT_EFAILED);
        assert_functions("check_row users_code ");
    }
}

Test(trace, is_empty_for_an_error_of_the_librarys_own)
{
    assert_code(run(NULL, 0), PLAIT_EINVAL);
    assert_functions("");
}

static void install_module(const char *name, const char *path)
{
    char from[4096];
    snprintf(from, sizeof from, "%s/tests/api/trace/.libs/%s.so", test_builddir, name);
    unlink(path);
    cr_assert_eq(symlink(from, path), 0);
}

/* Returns the path that the module was loaded from. */
static const char *fail_in_module_and_unload_it(void)
{
    static char path[64];
    snprintf(path, sizeof path, "%s/module.so", test_directory());
    install_module("first", path);
    void *module = dlopen(path, RTLD_NOW);
    cr_assert_not_null(module, "%s", dlerror());
    *(void **)dlsym(module, "module_fail") = plait_fail;
    PLAIT_SCOPE("backend=fork");
    assert_code(run(dlsym(module, "module_item"), 0), PLAIT_EFAILED);
    dlclose(module);
    return path;
}

Test(trace, names_static_functions_without_debug_information_even_after_an_unload)
{
    fail_in_module_and_unload_it();
    assert_functions("first_helper module_item ");
    cr_assert_not_null(strstr(plait_error_trace(plait_last_error()), "helper (module.so+0x"));
}

Test(trace, takes_no_names_from_another_build)
{
    install_module("second", fail_in_module_and_unload_it());
    assert_functions("?? ?? ");
}
