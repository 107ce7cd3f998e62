/* What an item can observe of its thread and process is what its caller does. Each check changes
 * the caller between jobs, since threads and workers that are kept may have an earlier state. */
#include "check.h"

#include "common/float.h"
#include "common/hash.h"
#include "common/thread.h"

#include <fcntl.h>
#include <inttypes.h>
#include <locale.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Long enough for other threads to come for the other items. */
#define ITEM_SECONDS 1e-3
#define VARIABLE "CHECK_SURROUNDINGS"

static uint64_t ignored_signals(void)
{
    static const int signals[] = {SIGUSR2, SIGXFSZ};
    uint64_t bits = 0;
    for (size_t i = 0; i < CHECK_COUNT(signals); i++) {
        struct sigaction action;
        sigaction(signals[i], NULL, &action);
        bits |= (uint64_t)(action.sa_handler == SIG_IGN) << (signals[i] - 1);
    }
    return bits;
}

static uint64_t float_mode(void)
{
    return pl_float_mode();
}

static uint64_t longest_character(void)
{
    return MB_CUR_MAX;
}

static uint64_t identity_of(int fd)
{
    struct stat info;
    if (fstatat(fd, "", &info, AT_EMPTY_PATH) != 0)
        return 0;
    return (uint64_t)info.st_dev << 40 ^ info.st_ino;
}

/* Not by umask(), which would change it for a moment under the other items. */
static uint64_t file_mask(void)
{
    char text[512];
    const int fd = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    const ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[size > 0 ? size : 0] = '\0';
    const char *line = strstr(text, "\nUmask:\t");
    return line != NULL ? strtoul(strchr(line, '\t'), NULL, 8) : 0;
}

static uint64_t directory(void)
{
    return identity_of(AT_FDCWD);
}

static uint64_t standard_input(void)
{
    return identity_of(STDIN_FILENO);
}

static uint64_t variable(void)
{
    const char *value = getenv(VARIABLE);
    return value != NULL ? pl_hash(0, value, strlen(value)) : 0;
}

static uint64_t descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

static uint64_t process_group(void)
{
    return (uint64_t)getpgrp();
}

static uint64_t niceness(void)
{
    return (uint64_t)getpriority(PRIO_PROCESS, 0);
}

static uint64_t cpu_count(void)
{
    cpu_set_t cpus = {0};
    sched_getaffinity(0, sizeof cpus, &cpus);
    return (uint64_t)CPU_COUNT(&cpus);
}

typedef enum extent { CARRIED = 1, INHERITED = 2, SCHEDULED = 4 } extent;

static const struct {
    const char *name;
    uint64_t (*observe)(void);
    extent extent;
} aspects[] = {{"signal mask", pl_signal_mask, CARRIED},
               {"set of ignored signals", ignored_signals, CARRIED},
               {"floating-point mode", float_mode, CARRIED},
               {"locale", longest_character, CARRIED},
               {"umask", file_mask, CARRIED},
               {"working directory", directory, INHERITED},
               {"environment", variable, INHERITED},
               {"limit on descriptors", descriptor_limit, INHERITED},
               {"standard input", standard_input, INHERITED},
               {"process group", process_group, INHERITED},
               {"niceness", niceness, SCHEDULED},
               {"affinity", cpu_count, SCHEDULED}};

typedef struct view {
    uint64_t extents; /* those that are to be compared */
    uint64_t of[CHECK_COUNT(aspects)];
} view;

static view view_now(unsigned extents)
{
    view now = {.extents = extents};
    for (size_t i = 0; i < CHECK_COUNT(aspects); i++)
        now.of[i] = (aspects[i].extent & extents) != 0 ? aspects[i].observe() : 0;
    return now;
}

static int compare_view(const plait_call *call)
{
    const view *callers = call->arg;
    const view own = view_now((unsigned)callers->extents);
    for (size_t i = 0; i < CHECK_COUNT(aspects); i++)
        if (own.of[i] != callers->of[i])
            return plait_fail(NULL, "its %s is not the caller's (%#" PRIx64 ", not %#" PRIx64 ")",
                              aspects[i].name, own.of[i], callers->of[i]);
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_setcancelstate(cancel_state, NULL);
    if (cancel_state != PTHREAD_CANCEL_DISABLE)
        return plait_fail(NULL, "its thread can be cancelled");
    check_nap(ITEM_SECONDS);
    return 0;
}
CHECK_TASK(compare_view);

static void same_everywhere(unsigned extents, const char *when)
{
    const view callers = view_now(extents);
    check_every_entry(compare_view, &callers, sizeof callers, when);
}

static void set_signals(int how, void (*action)(int))
{
    sigset_t some;
    sigemptyset(&some);
    sigaddset(&some, SIGUSR1);
    sigaddset(&some, SIGTERM);
    pthread_sigmask(how, &some, NULL);
    signal(SIGUSR2, action);
    signal(SIGXFSZ, action);
}

static uint32_t rounding_up(uint32_t mode)
{
#if defined(__x86_64__)
    return mode | 0x08004000U;
#else
    return mode | 0x00400000U;
#endif
}

/* Where the machine lacks C.UTF-8, the locale just stays as it is. */
static void carried(void)
{
    const uint32_t mode = pl_float_mode();
    same_everywhere(CARRIED, "at first");

    set_signals(SIG_BLOCK, SIG_IGN);
    pl_float_mode_set(rounding_up(mode));
    umask(077);
    setlocale(LC_CTYPE, "C.UTF-8");
    same_everywhere(CARRIED, "after a change");

    set_signals(SIG_UNBLOCK, SIG_DFL);
    pl_float_mode_set(mode);
    umask(002);
    const locale_t own = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    REQUIRE(own != (locale_t)0, "out of memory");
    uselocale(own);
    same_everywhere(CARRIED, "after another, with uselocale");
    uselocale(LC_GLOBAL_LOCALE);
    freelocale(own);
}

static void same_in_map(unsigned extents, const char *when)
{
    const view callers = view_now(extents);
    check_case("%s", when);
    const plait_job job = {
        .fn = compare_view, .count = 4, .arg = &callers, .arg_size = sizeof callers};
    if (plait_map(&job) != PLAIT_OK)
        check_fail_if_bound(plait_last_error()->message);
}

/* One change at a time, since any of them may be what brings new workers. */
static void inherited(void)
{
    if (!check_has(CHECK_LOCAL) && !check_has(CHECK_NEAR))
        check_skip("its workers have surroundings of their own");
    same_in_map(INHERITED, "at first");
    REQUIRE(setenv(VARIABLE, "changed", 1) == 0, "out of memory");
    same_in_map(INHERITED, "after setenv");
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur--;
    setrlimit(RLIMIT_NOFILE, &limit);
    same_in_map(INHERITED, "after setrlimit");
    REQUIRE(dup2(open("/dev/zero", O_RDONLY | O_CLOEXEC), STDIN_FILENO) == 0, "no /dev/zero");
    same_in_map(INHERITED, "after dup2");
    REQUIRE(chdir(check_directory()) == 0, "cannot enter %s", check_directory());
    same_in_map(INHERITED, "after chdir");
    same_everywhere(INHERITED, "after all those");

    /* Threads keep their own, and a launcher may exist to set them. */
    if (check_has(CHECK_TEAM) || check_has(CHECK_LAUNCHER))
        return;
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 1);
    same_in_map(SCHEDULED, "after nice");
    cpu_set_t one = {0};
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    same_in_map(SCHEDULED, "after sched_setaffinity");
}

enum { DEEP = 12 << 20 };

static int use_memory(const plait_call *call)
{
    const void *in = call->in_size >= CHECK_ITEM_SIZE ? call->in : NULL;
    if (((uintptr_t)in | (uintptr_t)call->out | (uintptr_t)call->arg) % CHECK_ITEM_SIZE != 0)
        return plait_fail(NULL, "`in`, `out` or `arg` has lost its alignment: %p, %p, %p", in,
                          call->out, call->arg);
    volatile char block[DEEP];
    for (size_t i = sizeof block; i > 0; i -= 4096)
        block[i - 1] = 1;
    return block[4095] - 1;
}
CHECK_TASK(use_memory);

static void memory(void)
{
    static _Alignas(CHECK_ITEM_SIZE) char arg[CHECK_ITEM_SIZE];
    check_plain_map(8);
    PLAIT_SCOPE("stack_size=16MiB workers=2");
    check_every_entry(use_memory, arg, sizeof arg, "with stack_size=16MiB");
}

static int do_nothing(const plait_call *call)
{
    (void)call;
    return 0;
}
CHECK_TASK(do_nothing);

static void unread_futures(void)
{
    enum { FUTURES = 48 };
    PLAIT_SCOPE("workers=1");
    plait_future *futures[FUTURES];
    size_t before = 0;
    for (size_t i = 0; i < FUTURES; i++) {
        REQUIRE_OK(plait_submit(&futures[i], &(plait_job){.fn = do_nothing}));
        REQUIRE_OK(plait_future_wait(futures[i], check_the.patience));
        before = i == 0 ? check_entries("/proc/self/fd") : before;
    }
    const size_t after = check_entries("/proc/self/fd");
    REQUIRE(after < before + FUTURES / 2, "%d unread futures hold %zu descriptors", FUTURES,
            after - before);
    for (size_t i = 0; i < FUTURES; i++) {
        REQUIRE_OK(plait_future_get(futures[i], NULL));
        plait_future_free(futures[i]);
    }
}

const check check_surroundings[] = {
    {"surroundings/carried", CHECK_MAPS, carried,
     "items have the caller's signals, rounding, locale and umask"},
    {"surroundings/inherited", CHECK_MAPS, inherited,
     "and its directory, environment, limits, input and group"},
    {"surroundings/memory", CHECK_MAPS, memory, "data stays aligned, and `stack_size` holds"},
    {"surroundings/futures", CHECK_MAPS, unread_futures, "an unread future holds no descriptor"},
    {0}};
