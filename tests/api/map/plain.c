/* Maps that repeat: the short path, and guesses from the last job that turn out wrong. */
#include "support/items.h"
#include "support/threads.h"

#include <dlfcn.h>
#include <fenv.h>
#include <linux/membarrier.h>
#include <locale.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WARM_UP = 200 };

/* What the items do changes while the job stays the same. */
static struct {
    bool meet;
    size_t failing;
    atomic_uint arrivals;
} now;

typedef struct seen {
    pthread_t thread;
    int rounding;
    bool blocks_first;
    bool blocks_second;
    locale_t locale;
} seen;

static int changeable(const plait_call *call)
{
    if (now.failing == call->index + 1)
        return plait_fail(call, "as told");
    if (!now.meet)
        return 0;
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    *(seen *)call->out = (seen){pthread_self(), fegetround(), sigismember(&mask, SIGUSR1) == 1,
                                sigismember(&mask, SIGUSR2) == 1, uselocale((locale_t)0)};
    test_signal(&now.arrivals);
    return test_await(&now.arrivals, 2) ? 0 : 1;
}

static seen results[2];
static const plait_job pair = {
    .fn = changeable, .count = 2, .out = results, .out_size = sizeof *results};

static void warm_up(void)
{
    now.meet = false;
    for (int round = 0; round < WARM_UP; round++)
        assert_ok(plait_map(&pair));
}

static bool membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) >= 0;
}

/* The shortest path needs a fence, for which a process with threads registers only after a while.
 */
static void reach_shortest_path(void)
{
    const double deadline = test_now() + 60;
    while (membarrier(MEMBARRIER_CMD_QUERY) && !membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {
        cr_assert_lt(test_now(), deadline, "tiny maps never led to a registration");
        warm_up();
    }
}

static void run_long(const plait_job *job)
{
    now.meet = true;
    now.arrivals = 0;
    assert_ok(plait_map(job));
}

Test(plain, two_long_items_run_at_once_after_any_number_of_short_ones)
{
    PLAIT_SCOPE("backend=pthreads workers=2");
    for (int round = 0; round < 8; round++) {
        if (round == 4)
            reach_shortest_path();
        warm_up();
        /* Long enough for the helper to fall asleep. */
        test_pause(round % 2 * 0.005);
        run_long(&pair);
        cr_assert(!pthread_equal(results[0].thread, results[1].thread));
    }
}

Test(plain, a_job_that_repeats_heeds_all_that_has_changed_meanwhile)
{
    PLAIT_SCOPE("backend=pthreads workers=2");
    reach_shortest_path();
    for (size_t failing = 1; failing <= 2; failing++) {
        warm_up();
        now.failing = failing;
        assert_code(plait_map(&pair), PLAIT_EFAILED);
        cr_assert_eq(plait_last_error()->index, failing - 1);
        assert_message("as told");
        now.failing = 0;
    }
    warm_up();
    cr_assert_eq(plait_last_error()->code, PLAIT_OK);
    fesetround(FE_DOWNWARD);
    run_long(&pair);
    fesetround(FE_TONEAREST);
    cr_assert(results[0].rounding == FE_DOWNWARD && results[1].rounding == FE_DOWNWARD);

    warm_up();
    plait_job broken = pair;
    broken.out_size = 0;
    assert_code(plait_map(&broken), PLAIT_EINVAL);
    PLAIT_SCOPE("backend=nowhere");
    assert_code(plait_map(&pair), PLAIT_EBACKEND);
}

Test(plain, a_map_that_differs_from_the_last_has_its_callers_locale)
{
    PLAIT_SCOPE("backend=pthreads workers=2");
    reach_shortest_path();
    const locale_t own = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    cr_assert_not_null(own);
    plait_job other = pair;
    other.seed = 1;
    for (int round = 0; round < 20; round++) {
        warm_up();
        uselocale(own);
        run_long(&other);
        uselocale(LC_GLOBAL_LOCALE);
        cr_assert(results[0].locale == own && results[1].locale == own, "in round %d", round);
    }
    freelocale(own);
}

static int map_downward(void *unused)
{
    (void)unused;
    fesetround(FE_DOWNWARD);
    run_long(&pair);
    return PLAIT_OK;
}

/* The C library gives a new thread the stack that was freed last, and with it the same addresses
 * for its thread-local data. */
Test(plain, a_helper_is_not_taken_for_the_ended_thread_whose_map_is_repeated)
{
    PLAIT_SCOPE("backend=pthreads workers=2");
    const size_t threads = test_thread_count();
    side first;
    side_start_in_scope(&first, map_downward, NULL);
    cr_assert(test_await(&first.returned, 1));
    for (const double deadline = test_now() + 60; test_thread_count() > threads; test_pause(0.001))
        cr_assert_lt(test_now(), deadline, "the pool's thread did not end with its last user");
    assert_ok(side_join(&first));

    plait_job other = pair;
    other.keep_going = 1;
    run_long(&other);
    assert_ok(map_downward(NULL));
    cr_assert(results[0].rounding == FE_DOWNWARD && results[1].rounding == FE_DOWNWARD);
}

static int describe(const plait_call *call)
{
    for (size_t i = 0; i < call->count; i++) {
        const uint64_t *in = (const void *)((const char *)call->in + i * call->in_size);
        uint64_t *out = (void *)((char *)call->out + i * call->out_size);
        *out =
            *out * 7 + *in * 31 + *(const uint64_t *)call->arg + plait_seed(call, i) + call->count;
    }
    return 0;
}

static int describe_oddly(const plait_call *call)
{
    describe(call);
    ++*(uint64_t *)call->out;
    return 0;
}

enum { WORDS = 256 };

/* Each bit of `variant` changes one field. Some variants are wrong. */
static int run_variant(unsigned variant, uint64_t *words)
{
    static const uint64_t args[] = {5, 9};
    const plait_job job = {.fn = variant & 1 ? describe : describe_oddly,
                           .count = (variant & 2 ? 2 : 5) + (variant & 4 ? 35 : 0),
                           .in = words + (variant & 8 ? 0 : WORDS / 2),
                           .in_size = variant & 16 ? 8 : 16,
                           .out = words + (variant & 32 ? 0 : WORDS / 2),
                           .out_size = variant & 64 ? 8 : 16,
                           .arg = &args[(variant & 128) != 0],
                           .batch = variant & 256   ? 0
                                    : variant & 512 ? 2
                                                    : PLAIT_BATCH_AUTO,
                           .first_index = variant & 1024,
                           .seed = variant & 2048};
    return plait_map(&job);
}

Test(plain, a_job_that_differs_from_the_last_in_any_field_is_checked_and_run_as_it_is)
{
    enum { ROUNDS = 20000 };
    static uint64_t words[2][WORDS];
    static int codes[2][ROUNDS];
    for (size_t pass = 0; pass < 2; pass++) {
        PLAIT_SCOPE(pass == 0 ? "backend=serial" : "backend=pthreads workers=3");
        if (pass == 1)
            reach_shortest_path();
        for (unsigned round = 0, variant = 0; round < ROUNDS; round++) {
            variant ^= 1U << (round * 2654435761U >> 16) % 13;
            codes[pass][round] = run_variant(variant, words[pass]);
        }
    }
    cr_assert_arr_eq(codes[0], codes[1], sizeof *codes);
    cr_assert_arr_eq(words[0], words[1], sizeof *words);
    cr_assert(memchr(codes[0], (unsigned char)PLAIT_EINVAL, sizeof *codes) != NULL);
}

static void ignore(const plait_progress *progress, void *context)
{
    (void)progress, (void)context;
}

Test(plain, items_have_the_signal_mask_of_their_caller)
{
    plait_job watched = pair;
    watched.on_progress = ignore;
    CHECK(strcmp(test_teams[0], "serial") == 0);
    EACH_BACKEND(backend, test_teams + 1, "workers=2")
    for (int variant = 0; variant < 6; variant++) {
        if (variant / 2 == 1)
            warm_up();
        const bool first = variant % 2 == 0;
        sigset_t mask;
        sigemptyset(&mask);
        sigaddset(&mask, first ? SIGUSR1 : SIGUSR2);
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
        run_long(variant / 2 == 2 ? &watched : &pair);
        for (size_t i = 0; i < 2; i++)
            cr_assert(results[i].blocks_first == first && results[i].blocks_second != first,
                      "on %s, variant %d", backend, variant);
    }
}

/* It is the last, so the map has nothing left to share while the one inside it runs. */
static int nest_in_last(const plait_call *call)
{
    if (!now.meet || call->index == 0)
        return 0;
    plait_job watched = pair;
    watched.on_progress = ignore;
    return plait_map(&watched);
}

Test(plain, a_job_inside_a_repeated_one_has_the_present_signal_mask)
{
    PLAIT_SCOPE("backend=pthreads workers=2 nested=shared");
    reach_shortest_path();
    static const plait_job outer = {.fn = nest_in_last, .count = 2};
    for (int round = 0; round < 20; round++) {
        now.meet = false;
        for (int i = 0; i < WARM_UP; i++)
            assert_ok(plait_map(&outer));
        for (int first = 0; first < 2; first++) {
            sigset_t mask;
            sigemptyset(&mask);
            sigaddset(&mask, first ? SIGUSR1 : SIGUSR2);
            pthread_sigmask(SIG_SETMASK, &mask, NULL);
            run_long(&outer);
            for (size_t i = 0; i < 2; i++)
                cr_assert(results[i].blocks_first == first && results[i].blocks_second != first,
                          "in round %d", round);
        }
    }
}

static int give_reason(void *call)
{
    return plait_fail(call, "of an earlier map");
}

static int recover_in_last(const plait_call *call)
{
    if (now.meet && call->index == 1)
        in_thread(give_reason, (void *)call);
    return now.failing == call->index + 1 ? 7 : 0;
}

Test(plain, a_reason_from_another_thread_does_not_reach_the_next_map)
{
    PLAIT_SCOPE("backend=pthreads workers=2");
    reach_shortest_path();
    static const plait_job job = {.fn = recover_in_last, .count = 2};
    for (int round = 0; round < 20; round++) {
        now.failing = 0;
        for (int i = 0; i <= WARM_UP; i++) {
            now.meet = i == WARM_UP;
            assert_ok(plait_map(&job));
        }
        now.meet = false;
        now.failing = 2;
        assert_code(plait_map(&job), PLAIT_EFAILED);
        assert_message("it returned 7");
    }
}

Test(plain, the_same_thread_gets_the_same_range_each_time)
{
    PLAIT_SCOPE("backend=pthreads workers=2");
    run_long(&pair);
    const pthread_t helper = results[1].thread;
    for (int round = 0; round < 20; round++) {
        test_pause(round % 2 * 0.001);
        run_long(&pair);
        cr_assert(pthread_equal(results[0].thread, pthread_self()));
        cr_assert(pthread_equal(results[1].thread, helper));
    }
}

__attribute__((noinline)) static int use_stack(size_t pages)
{
    volatile char page[4096];
    page[0] = 0;
    return pages > 0 ? use_stack(pages - 1) + page[0] : 0;
}

static int deep_half(void *unused)
{
    (void)unused;
    return use_stack(5000);
}

static int deep_item(const plait_call *call)
{
    *(char *)call->out = 0;
    return deep_half(NULL);
}

static int four(plait_feed *feed, void *context)
{
    (void)context;
    return feed->index < 4 ? PLAIT_OK : PLAIT_END;
}

static int discard(const plait_result *result, void *context)
{
    (void)result, (void)context;
    return 0;
}

static int go_deep_in_every_way(const plait_call *unused)
{
    (void)unused;
    PLAIT_SCOPE("stack_size=64MiB");
    char out[4];
    plait_job job = {.fn = deep_item, .count = 4, .out = out, .out_size = 1};
    OK(plait_map(&job));
    job.on_progress = ignore;
    OK(plait_map(&job));
    job.combine = deep_item;
    OK(plait_reduce(&job));
    OK(plait_stream(&(plait_job){.fn = deep_item, .out_size = 1, .source = four, .sink = discard}));
    return plait_both(deep_half, NULL, NULL);
}

Test(plain, stack_size_holds_on_every_path)
{
    EACH_BACKEND(backend, test_teams, "workers=2 nested=shared")
    {
        assert_ok(plait_map(&(plait_job){.fn = go_deep_in_every_way, .count = 1}));
        assert_ok(go_deep_in_every_way(NULL));
    }
}

Test(plain, a_raised_stack_limit_raises_the_default_stack_size)
{
    struct rlimit limit;
    getrlimit(RLIMIT_STACK, &limit);
    limit.rlim_cur = 48 << 20;
    if (setrlimit(RLIMIT_STACK, &limit) != 0)
        cr_skip_test("the hard limit is lower");
    assert_ok(plait_settings_reload());
    plait_value size;
    assert_ok(plait_setting_get("stack_size", &size));
    cr_assert_eq(size.integer, 48 << 20);
    PLAIT_SCOPE("stack_size=1MiB");
    assert_ok(plait_setting_get("stack_size", &size));
    cr_assert_eq(size.integer, 1 << 20);
}

Test(plain, jobs_end_in_the_constructor_and_the_destructor_of_a_module, .timeout = 60)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/tests/api/map/.libs/loading.so", test_builddir);
    EACH_BACKEND(backend, test_teams, "workers=2")
    {
        void *module = dlopen(path, RTLD_NOW);
        cr_assert_not_null(module, "%s", dlerror());
        cr_assert_eq(dlclose(module), 0);
    }
}

enum { CLUMP_START = 100001, CLUMP = 12, ITEMS = 200000 };

/* The slow items stay slow until three of them have run at once. */
static int clumped(const plait_call *call)
{
    gauge *slow = *(gauge *const *)call->arg;
    if (call->index < CLUMP_START || call->index >= CLUMP_START + CLUMP)
        return 0;
    gauge_enter(slow);
    for (const double until = test_now() + 0.1; slow->most < 3 && test_now() < until;)
        test_pause(0.002);
    gauge_leave(slow);
    return 0;
}

static int many(plait_feed *feed, void *context)
{
    (void)context;
    return feed->index < ITEMS ? PLAIT_OK : PLAIT_END;
}

Test(plain, a_clump_of_slow_items_among_tiny_ones_is_shared_out)
{
    static const char *const backends[] = {"pthreads", "fork", NULL};
    EACH_BACKEND(backend, backends, "workers=4")
    for (int streamed = 0; streamed < 2; streamed++) {
        gauge *slow = test_shared(sizeof *slow);
        const plait_job map = {.fn = clumped, .count = ITEMS, .arg = &slow};
        const plait_job stream = {.fn = clumped, .arg = &slow, .source = many, .sink = discard};
        assert_ok(streamed ? plait_stream(&stream) : plait_map(&map));
        cr_assert_geq(slow->most, 3, "%s on %s", streamed ? "a stream" : "a map", backend);
    }
}
