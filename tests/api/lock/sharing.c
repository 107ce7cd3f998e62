/* What the core adds to readers and slots. `plait check` has what backends must do. */
#include "support/locks.h"

TestSuite(sharing, .init = lock_setup, .timeout = 120);

static plait_lock *open_slots(const char *name, plait_reach reach, unsigned slots)
{
    plait_lock *lock = NULL;
    assert_ok(plait_lock_open_slots(&lock, name, reach, slots));
    return lock;
}

static int try_to_read(void *lock)
{
    const int code = plait_lock_acquire_shared(lock, 0);
    return code == PLAIT_OK ? plait_lock_release(lock) : code;
}

Test(sharing, bad_arguments_are_refused)
{
    plait_lock *lock = NULL;
    assert_code(plait_lock_open_slots(&lock, "l", PLAIT_REACH_WORKERS, 0), PLAIT_EINVAL);
    assert_code(plait_lock_open_slots(&lock, "l", PLAIT_REACH_WORKERS, 1025), PLAIT_ELIMIT);
    assert_code(plait_lock_open_slots(NULL, "l", PLAIT_REACH_WORKERS, 1), PLAIT_EINVAL);
    assert_code(plait_lock_acquire_shared(NULL, 0), PLAIT_EINVAL);
    lock = open_slots("l", PLAIT_REACH_WORKERS, PLAIT_LOCK_SLOTS_MAX);
    assert_code(plait_lock_acquire_shared(lock, 0), PLAIT_EINVAL);
    assert_code(plait_lock_holders(lock, NULL, NULL), PLAIT_EINVAL);
    cr_assert_eq(plait_lock_slot(lock), -1);
    plait_lock_close(lock);
}

Test(sharing, a_holder_may_enter_again_but_not_upgrade)
{
    EACH_LOCK(kind, PLAIT_LOCK_THREADS)
    {
        plait_lock *lock = lock_open("l", kind->reach);
        plait_lock *one = open_slots("l", kind->reach, 1);
        for (int round = 0; round < 2; round++) {
            assert_ok(plait_lock_acquire_shared(lock, 60));
            assert_code(plait_lock_acquire(lock, PLAIT_FOREVER), PLAIT_EDEADLOCK);
            assert_code(plait_lock_acquire(one, PLAIT_FOREVER), PLAIT_EINVAL);
            assert_message("held for reading");
            assert_ok(try_to_read(lock));
            assert_code(in_thread(lock_try, lock), PLAIT_ETIMEOUT);
            assert_ok(plait_lock_release(lock));
        }
        assert_ok(plait_lock_acquire(lock, 60));
        assert_ok(try_to_read(lock));
        assert_code(in_thread(try_to_read, lock), PLAIT_ETIMEOUT);
        assert_ok(plait_lock_release(lock));

        assert_ok(plait_lock_acquire(one, 60));
        assert_ok(lock_try(one));
        assert_code(plait_lock_acquire(lock, PLAIT_FOREVER), PLAIT_EDEADLOCK);
        assert_code(in_thread(lock_try, one), PLAIT_ETIMEOUT);
        plait_lock_close(one);
        assert_ok(lock_try(lock));
        plait_lock_close(lock);
    }
}

static int close_handle(void *lock)
{
    plait_lock_close(lock);
    return PLAIT_OK;
}

Test(sharing, a_share_outlasts_its_handle_if_another_thread_closes_that)
{
    EACH_LOCK(kind, PLAIT_LOCK_THREADS)
    {
        plait_lock *lock = lock_open("l", kind->reach);
        assert_ok(plait_lock_acquire_shared(lock, 0));
        assert_ok(in_thread(close_handle, lock));
        lock = lock_open("l", kind->reach);
        assert_code(in_thread(lock_try, lock), PLAIT_ETIMEOUT);
        assert_ok(plait_lock_release(lock));
        assert_ok(in_thread(lock_try, lock));
        plait_lock_close(lock);
    }
}

typedef struct request {
    plait_lock *lock;
    bool shared;
    plait_lock *first; /* taken exclusively beforehand, unless NULL */
    atomic_uint ready;
    int code;
} request;

/* It never releases. */
static int ask(request *r)
{
    return r->shared ? plait_lock_acquire_shared(r->lock, PLAIT_FOREVER)
                     : plait_lock_acquire(r->lock, PLAIT_FOREVER);
}

static int ask_in_item(const plait_call *call)
{
    request r = *(const request *)call->arg;
    *(int *)call->out = ask(&r);
    return PLAIT_OK;
}

/* What each of some items gets. */
static int in_items(plait_lock *lock, bool shared)
{
    int codes[3];
    const request r = {.lock = lock, .shared = shared};
    assert_ok(plait_map(&(plait_job){.fn = ask_in_item,
                                     .count = 3,
                                     .out = codes,
                                     .out_size = sizeof *codes,
                                     .arg = &r,
                                     .arg_size = sizeof r}));
    cr_assert(codes[0] == codes[1] && codes[1] == codes[2]);
    return codes[0];
}

static void *ask_in_thread(void *argument)
{
    request *r = argument;
    if (r->first != NULL)
        assert_ok(plait_lock_acquire(r->first, 60));
    test_signal(&r->ready);
    r->code = ask(r);
    return NULL;
}

static pthread_t start_asking(request *r)
{
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, ask_in_thread, r), 0);
    cr_assert(test_await(&r->ready, 1));
    return thread;
}

Test(sharing, items_read_beside_their_caller_even_past_a_waiting_writer)
{
    EACH_LOCK(kind, PLAIT_LOCK_THREADS)
    {
        test_push("backend=%s", kind->extent == PLAIT_LOCK_THREADS ? "pthreads" : "fork");
        request writer = {.lock = lock_open("l", kind->reach)};
        assert_ok(plait_lock_acquire_shared(writer.lock, 0));
        assert_code(in_items(writer.lock, false), PLAIT_EDEADLOCK);
        const pthread_t thread = start_asking(&writer);
        AWAIT(in_thread(try_to_read, writer.lock) == PLAIT_ETIMEOUT);
        assert_ok(in_items(writer.lock, true));
        assert_ok(plait_lock_release(writer.lock));
        pthread_join(thread, NULL);
        assert_ok(writer.code);

        assert_ok(plait_lock_acquire(writer.lock, 60));
        assert_code(in_items(writer.lock, true), PLAIT_EDEADLOCK);
        plait_lock_close(writer.lock);
        plait_pop();
    }
}

Test(sharing, items_use_the_slots_that_their_caller_leaves)
{
    EACH_BACKEND(name, test_backends, "")
    {
        for (unsigned slots = 1; slots <= 2; slots++) {
            plait_lock *lock = open_slots("l", PLAIT_REACH_WORKERS, slots);
            assert_ok(plait_lock_acquire(lock, 0));
            assert_code(in_items(lock, false), slots == 1 ? PLAIT_EDEADLOCK : PLAIT_OK);
            plait_lock_close(lock);
        }
    }
}

Test(sharing, a_wait_can_be_cancelled)
{
    plait_cancel *cancel = NULL;
    assert_ok(plait_cancel_new(&cancel));
    plait_cancel_trigger(cancel);
    plait_lock *lock = lock_open("l", PLAIT_REACH_HOST);
    plait_lock *one = open_slots("l", PLAIT_REACH_HOST, 1);
    const pid_t holder = holder_start(lock);
    assert_code(plait_lock_acquire_shared_cancellable(lock, 60, cancel), PLAIT_ECANCELLED);
    assert_code(plait_lock_acquire_cancellable(one, 60, cancel), PLAIT_ECANCELLED);
    assert_ok(holder_finish(holder));
    plait_lock_close(one);
    plait_lock_close(lock);
    plait_cancel_free(cancel);
}

/* This thread holds `held`, and asks for what the last of the others has taken first. */
static void close_circle(plait_lock *held, request *others, const pthread_t *threads, size_t count)
{
    plait_lock *wanted = others[count - 1].first;
    const int code = plait_lock_acquire(wanted, PLAIT_FOREVER);
    unsigned refused = code == PLAIT_EDEADLOCK;
    plait_lock_close(wanted);
    assert_ok(plait_lock_release(held));
    for (size_t i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        refused += others[i].code == PLAIT_EDEADLOCK;
    }
    cr_assert_geq(refused, 1);
    plait_lock_close(held);
}

Test(sharing, a_circle_through_a_reader_and_a_waiting_writer_is_refused)
{
    plait_lock *lock = lock_open("l", PLAIT_REACH_WORKERS);
    request others[] = {{.lock = lock},
                        {.lock = lock, .shared = true, .first = lock_open("x", PLAIT_REACH_HOST)}};
    assert_ok(plait_lock_acquire_shared(lock, 0));
    pthread_t threads[2] = {start_asking(&others[0])};
    AWAIT(in_thread(try_to_read, lock) == PLAIT_ETIMEOUT);
    threads[1] = start_asking(&others[1]);
    close_circle(lock, others, threads, 2);
}

Test(sharing, a_circle_through_the_last_slot_is_refused)
{
    request other = {.lock = open_slots("l", PLAIT_REACH_WORKERS, 1),
                     .first = lock_open("x", PLAIT_REACH_HOST)};
    assert_ok(plait_lock_acquire(other.lock, 0));
    const pthread_t thread = start_asking(&other);
    close_circle(other.lock, &other, &thread, 1);
}

static void *finish_later(void *holder)
{
    /* Longer than it takes to find a circle. */
    test_pause(1.5);
    assert_ok(holder_finish(*(pid_t *)holder));
    return NULL;
}

Test(sharing, there_is_no_circle_while_another_slot_may_come_free)
{
    request other = {.lock = open_slots("l", PLAIT_REACH_WORKERS, 2),
                     .first = lock_open("x", PLAIT_REACH_HOST)};
    pid_t holder = holder_start(other.lock);
    assert_ok(plait_lock_acquire(other.lock, 0));
    const pthread_t thread = start_asking(&other);
    pthread_t finisher;
    cr_assert_eq(pthread_create(&finisher, NULL, finish_later, &holder), 0);
    assert_ok(plait_lock_acquire(other.first, PLAIT_FOREVER));
    pthread_join(thread, NULL);
    pthread_join(finisher, NULL);
    assert_ok(other.code);
    plait_lock_close(other.first);
    plait_lock_close(other.lock);
}

Test(sharing, a_reader_keeps_its_lock_while_other_names_pass_through_the_table)
{
    plait_lock *lock = lock_open("l", PLAIT_REACH_WORKERS);
    assert_ok(plait_lock_acquire_shared(lock, 0));
    for (int key = 0; key < 40000; key++) {
        char name[16];
        snprintf(name, sizeof name, "%d", key);
        plait_lock *other = NULL;
        OK(plait_lock_open(&other, name, PLAIT_REACH_WORKERS));
        OK(key % 2 != 0 ? try_to_read(other) : lock_try(other));
        plait_lock_close(other);
    }
    assert_code(in_thread(lock_try, lock), PLAIT_ETIMEOUT);
    assert_ok(plait_lock_release(lock));
    assert_ok(in_thread(lock_try, lock));
    plait_lock_close(lock);
}
