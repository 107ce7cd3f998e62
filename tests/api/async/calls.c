/* Runs of submitted calls, which share a thread, a plan and the memory of their futures. */
#include "support/futures.h"
#include "support/items.h"

#include <dlfcn.h>
#include <fenv.h>
#include <signal.h>

TestSuite(calls, .timeout = 60);

enum { MANY = 600 };
static plait_future *futures[MANY];

static bool is_all(const void *bytes, size_t size, size_t value)
{
    for (size_t i = 0; i < size; i++)
        if (((const unsigned char *)bytes)[i] != (unsigned char)value)
            return false;
    return true;
}

static size_t arg_size_for(size_t in_size)
{
    return in_size * 7 % 150;
}

static int check_copies(const plait_call *call)
{
    if (!is_all(call->in, call->in_size, call->in_size) ||
        !is_all(call->arg, arg_size_for(call->in_size), call->in_size + 1) ||
        !is_all(call->out, call->out_size, 0))
        return plait_fail(call, "wrong bytes for a size of %zu", call->in_size);
    memset(call->out, (int)(call->in_size + 2), call->out_size);
    return 0;
}

Test(calls, of_every_small_size_keep_their_bytes_apart)
{
    PLAIT_SCOPE("backend=pthreads workers=2");
    char in[160];
    char arg[160];
    for (int round = 0; round < 3; round++) {
        for (size_t i = 0; i < MANY; i++) {
            const size_t size = i % sizeof in;
            memset(in, (int)size, size);
            memset(arg, (int)size + 1, sizeof arg);
            assert_ok(plait_submit(&futures[i], &(plait_job){.fn = check_copies,
                                                             .in = in,
                                                             .in_size = size,
                                                             .arg = arg,
                                                             .arg_size = arg_size_for(size),
                                                             .out_size = 1 + i % 71}));
        }
        for (size_t i = 0; i < MANY; i++) {
            plait_bytes value;
            assert_ok(plait_future_get(futures[i], &value));
            cr_assert_eq(value.size, 1 + i % 71);
            cr_assert_eq((uintptr_t)value.data % _Alignof(max_align_t), 0);
            cr_assert(is_all(value.data, value.size, i % sizeof in + 2));
            plait_future_free(futures[i]);
        }
    }
}

enum { PASSES, FAILS, RETURNS, EMITS, EMITS_AND_FAILS, RECOVERS, PUSHES, LOCKS, FORBIDS, HABITS };

static plait_lock *lock;

static int have_habit(const plait_call *call)
{
    if (workers_setting() != 1 || plait_forbid_waits(0) != 0 ||
        plait_last_error()->code != PLAIT_OK || call->index != 0 || call->count != 1 ||
        call->attempt != 0)
        return plait_fail(call, "the previous call left something behind");
    switch (*(const int *)call->in) {
    case FAILS:
        return plait_fail(call, "as it should");
    case RETURNS:
        return 7;
    case EMITS:
        return plait_emit(call, "abc", 3);
    case EMITS_AND_FAILS:
        return plait_emit(call, "abc", 3) + 7;
    case RECOVERS:
        return plait_fail(call, "and never mind") == PLAIT_OK;
    case PUSHES:
        return plait_push("workers=5");
    case LOCKS:
        /* Whichever call had it last has abandoned it. */
        return plait_lock_acquire(lock, 0) == PLAIT_ETIMEOUT;
    case FORBIDS:
        return plait_forbid_waits(1);
    default:
        return 0;
    }
}

Test(calls, leave_nothing_for_the_next_on_their_thread)
{
    EACH_BACKEND(name, test_teams, "workers=1 log=off")
    {
        assert_ok(plait_lock_open(&lock, "calls", PLAIT_REACH_WORKERS));
        gate held = {0};
        plait_future *first = submit(pass_gate, &held);
        int habits[2 * HABITS * HABITS];
        const size_t count = sizeof habits / sizeof *habits;
        for (size_t i = 0; i < count; i++) {
            habits[i] = (int)(i % 2 == 0 ? i / 2 / HABITS : i / 2 % HABITS);
            assert_ok(plait_submit(
                &futures[i],
                &(plait_job){.fn = have_habit, .in = &habits[i], .in_size = sizeof(int)}));
        }
        gate_open(&held);
        assert_ok(consume(first));
        for (size_t i = 0; i < count; i++) {
            plait_bytes value;
            const int code = plait_future_get(futures[i], &value);
            const bool returns = habits[i] == RETURNS || habits[i] == EMITS_AND_FAILS;
            assert_code(code, returns || habits[i] == FAILS ? PLAIT_EFAILED : PLAIT_OK);
            if (code != PLAIT_OK)
                assert_message(returns ? "item 0 failed: it returned 7" : "as it should");
            cr_assert_eq(value.size, habits[i] == EMITS ? 3 : 0, "call %zu on %s", i, name);
            plait_future_free(futures[i]);
        }
        plait_lock_close(lock);
    }
}

static int see_origin(const plait_call *call)
{
    plait_value value;
    const int code = plait_setting_get("background_jobs", &value);
    *(long *)call->out = 2 * (long)value.integer + (fegetround() == FE_UPWARD);
    return code;
}

Test(calls, in_one_queue_each_have_their_own_settings_and_rounding)
{
    PLAIT_SCOPE("backend=pthreads workers=1");
    for (long i = 0; i < MANY; i++) {
        char settings[32];
        snprintf(settings, sizeof settings, "background_jobs=%ld", 1 + i / 4);
        PLAIT_SCOPE(settings);
        fesetround(i % 4 < 2 ? FE_TONEAREST : FE_UPWARD);
        assert_ok(plait_submit(&futures[i], &(plait_job){.fn = see_origin, .out_size = sizeof i}));
    }
    fesetround(FE_TONEAREST);
    for (long i = 0; i < MANY; i++)
        assert_gives(futures[i], 2 * (1 + i / 4) + (i % 4 >= 2));
}

static int meet(const plait_call *call)
{
    atomic_uint *arrived = *(atomic_uint *const *)call->arg;
    test_signal(arrived);
    return !test_await(arrived, 2);
}

static int map_two_that_meet(const plait_call *call)
{
    (void)call;
    atomic_uint arrived = 0;
    return plait_map(&(plait_job){.fn = meet, .count = 2, .arg = &(atomic_uint *){&arrived}});
}

Test(calls, each_get_help_with_the_maps_inside_them)
{
    PLAIT_SCOPE("backend=pthreads workers=2 nested=shared");
    for (size_t i = 0; i < 50; i++)
        assert_ok(consume(submit(map_two_that_meet, NULL)));
}

static int submit_many(void *unused)
{
    for (size_t i = 0; i < MANY; i++)
        if (plait_submit(&futures[i], &(plait_job){.fn = see_origin, .out_size = sizeof(long)}) !=
            PLAIT_OK)
            return PLAIT_EFAILED;
    (void)unused;
    return plait_future_wait_all(futures, MANY, PLAIT_FOREVER);
}

static int read_and_free(void *unused)
{
    (void)unused;
    bool right = true;
    for (size_t i = 0; i < MANY; i++) {
        right &= long_of(futures[i]) == 2L * 3;
        plait_future_free(futures[i]);
    }
    return right ? PLAIT_OK : PLAIT_EFAILED;
}

static int replace_inherited(void *unused)
{
    return read_and_free(unused) || submit_many(unused) || read_and_free(unused);
}

Test(calls, outlive_the_thread_and_the_process_that_submitted_them)
{
    PLAIT_SCOPE("backend=pthreads background_jobs=3");
    for (int round = 0; round < 3; round++) {
        assert_ok(in_thread(submit_many, NULL));
        assert_ok(in_child(replace_inherited, NULL));
        assert_ok(read_and_free(NULL));
    }
}

Test(calls, a_constructors_wait_is_refused_only_if_the_work_needs_the_linker)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/tests/api/async/.libs/waiting.so", test_builddir);
    void *module = dlopen(path, RTLD_NOW);
    cr_assert_not_null(module, "%s", dlerror());
    assert_ok(*(int *)dlsym(module, "slow_code"));
    assert_ok(*(int *)dlsym(module, "forked_code"));
    assert_code(*(int *)dlsym(module, "loading_code"), PLAIT_EDEADLOCK);
    cr_assert_not_null(strstr(dlsym(module, "loading_message"), "dynamic linker's lock"));
    assert_ok(consume(*(plait_future **)dlsym(module, "loading_future")));
}

static void submit_and_wait(size_t count)
{
    for (size_t i = 0; i < count; i++)
        futures[i] = submit(do_nothing, NULL);
    for (size_t i = 0; i < count; i++)
        assert_ok(consume(futures[i]));
}

static void take_signal(int number)
{
    (void)number;
}

Test(calls, that_have_ended_leave_no_thread_to_take_a_signal)
{
    PLAIT_SCOPE("backend=pthreads workers=2");
    sigset_t usr1;
    sigemptyset(&usr1);
    sigaddset(&usr1, SIGUSR1);
    signal(SIGUSR1, take_signal);
    for (size_t count = 1; count < MANY; count++) {
        submit_and_wait(count % 2 == 0 ? count : 1);
        pthread_sigmask(SIG_BLOCK, &usr1, NULL);
        kill(getpid(), SIGUSR1);
        submit_and_wait(1); /* by now, a thread that could take the signal has */
        cr_assert_eq(sigtimedwait(&usr1, NULL, &(struct timespec){0}), SIGUSR1, "round %zu", count);
        pthread_sigmask(SIG_UNBLOCK, &usr1, NULL);
    }
}

static int pass_gate_and_exit(const plait_call *call)
{
    pass_gate(call);
    pthread_exit(NULL);
}

static void see_signals_blocked(void *held)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    if (sigismember(&mask, SIGUSR1))
        gate_pass(held);
}

/* With more work queued, a thread would go straight on to that. */
Test(calls, end_with_signals_blocked_and_a_watch_holds_up_no_other_call)
{
    PLAIT_SCOPE("backend=pthreads workers=2");
    plait_fn *const functions[] = {pass_gate, pass_gate_and_exit};
    for (size_t i = 0; i < 2; i++) {
        gate first = {0};
        gate second = {0};
        static gate watches[2];
        gate *watch = &watches[i];
        plait_future *watched = submit(functions[i], &first);
        plait_future *beside = submit(pass_gate, &second);
        plait_future *next = submit(do_nothing, NULL);
        assert_ok(plait_future_watch(watched, see_signals_blocked, watch));
        gate_await(&second, 1);
        gate_open(&first);
        gate_await(watch, 1);
        gate_open(&second);
        assert_ok(consume(next));
        gate_open(watch);
        assert_ok(consume(beside));
        cr_assert_eq(consume(watched) == PLAIT_OK, i == 0);
        assert_ok(consume(submit(do_nothing, NULL)));
    }
}
