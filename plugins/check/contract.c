/* How a plugin and the host call each other. Most of these checks only give the spy something to
 * see: it fails them itself. */
#include "check.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void links(void)
{
    REQUIRE(dlsym(check_spy.object, "plait_map_sized") == NULL, "it links libplait");
}

static void scope(void)
{
    check_push("%s=%d", CHECK_MARK, CHECK_MARK_VALUE);
    check_spy.marked = true;
    if (check_has(CHECK_MAPS) || check_has(CHECK_OBSERVER)) {
        plait_job job = check_job(20, &(check_plan){.nap = 1e-3});
        REQUIRE_OK(plait_map(&job));
        check_job_free(&job);
    }
    if (check_has(CHECK_LOCKS))
        check_lock_drop(check_lock_take());
    check_spy.marked = false;
}

static void try_everything(plait_lock *lock)
{
    if (check_has(CHECK_MAPS)) {
        plait_job job = check_job(20, &(check_plan){.nap = 1e-3});
        if (plait_map(&job) == PLAIT_OK)
            check_results(&job);
        check_job_free(&job);
    }
    if (lock != NULL && plait_lock_acquire(lock, 0) == PLAIT_OK)
        plait_lock_release(lock);
}

static void errors(void)
{
    check_exercise();
    plait_lock *lock = check_has(CHECK_LOCKS) ? check_lock_open("errors") : NULL;
    check_case("the host's poll fails");
    check_spy.poll_fails = true;
    try_everything(NULL);
    check_spy.poll_fails = false;

    check_case("no descriptor is left");
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    /* Not 0: poll refuses more entries than the limit. */
    enum { FEW = 64 };
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){FEW, limit.rlim_max});
    int taken[FEW];
    size_t count = 0;
    while (count < FEW && (taken[count] = dup(STDERR_FILENO)) >= 0)
        count++;
    /* With other settings, the workers that were kept do not serve. */
    check_push("lock.retries=0 host_timeout=1h");
    try_everything(lock);
    plait_pop();
    while (count > 0)
        close(taken[--count]);
    setrlimit(RLIMIT_NOFILE, &limit);
    plait_lock_close(lock);

    check_case("afterwards");
    check_exercise();
}

static bool sleeps_in_poll(double seconds)
{
    check_spy.in_wait = check_spy.asleep = 0;
    plait_job job = check_job(2, &(check_plan){.nap = seconds});
    REQUIRE_OK(plait_map(&job));
    check_job_free(&job);
    return check_spy.asleep > check_spy.in_wait / 2;
}

static void waits(void)
{
    check_exercise();
    REQUIRE(check_holds_in_time(sleeps_in_poll, 0.03),
            "`wait` spins, or sleeps elsewhere than in the host's poll");
}

static check_board *noted_board;

/* The host does not know of this note, so it cannot make up for it by stopping the workers. */
static int note_and_wait(plait_session *session)
{
    int code = check_spy_wait(session);
    if (code != PLAIT_OK || atomic_load(&noted_board->inside) < 2)
        return code;
    check_spy_notify(session, PLAIT_NOTE_CANCEL);
    while (code == PLAIT_OK && atomic_load(&noted_board->inside) > 0)
        code = check_spy_wait(session);
    return code;
}

static int await_note(const plait_call *call)
{
    check_board *board = check_board_open(call->arg);
    if (board == NULL)
        return plait_fail(call, "no board");
    atomic_fetch_add(&board->inside, 1);
    for (const double end = pl_now() + board->patience; !plait_cancelled(call) && pl_now() < end;)
        check_nap(1e-3);
    atomic_fetch_add(&board->steps[0], (unsigned)plait_cancelled(call));
    atomic_fetch_sub(&board->inside, 1);
    check_board_close(board);
    return 0;
}
CHECK_TASK(await_note);

static void notes(void)
{
    check_address address;
    noted_board = check_board_new(&address);
    plait_job job = {.fn = await_note, .count = 2, .arg = &address, .arg_size = sizeof address};
    REQUIRE_OK(plait_cancel_new(&job.cancel));
    check_spy.wait = note_and_wait;
    plait_map(&job);
    check_spy.wait = NULL;
    REQUIRE(noted_board->steps[0] == 2, "a note reached %u of 2 busy workers",
            noted_board->steps[0]);
    plait_cancel_free(job.cancel);
    check_case("the next job");
    check_plain_map(100);
}

static void open_gate(const plait_progress *progress, void *context)
{
    (void)progress;
    check_board *board = context;
    if (atomic_load(&board->beats) > 10)
        atomic_store(&board->steps[0], 1);
}

/* The items after the stuck one are more than a pipe or a socket holds. */
static void sends(void)
{
    enum { COUNT = 12, SIZE = 2 << 20 };
    PLAIT_SCOPE("workers=1");
    check_plan plan = {.fault = CHECK_GATE, .bad = {4}, .bad_count = 1};
    check_board *board = check_board_new(&plan.board);
    plait_job job = check_job(COUNT, &plan);
    free((void *)job.in);
    job.in = check_alloc(COUNT, SIZE);
    job.in_size = SIZE;
    job.on_progress = open_gate;
    job.context = board;
    const int code = plait_map(&job);
    REQUIRE(board->clashes == 0, "the job's thread was held up while a worker was busy");
    check_code(code, PLAIT_OK, "plait_map");
    check_job_free(&job);
}

static void on_row(const char *table, const plait_field *fields, size_t count, void *context)
{
    char *begun = context;
    REQUIRE(table != NULL && table[0] != '\0', "a table has no name");
    if (count == 0)
        strncpy(begun, table, PLAIT_LOCK_TEXT_MAX - 1);
    REQUIRE(strncmp(begun, table, PLAIT_LOCK_TEXT_MAX - 1) == 0,
            "a row came before its table \"%s\" began", table);
    for (size_t i = 0; i < count; i++)
        REQUIRE(fields[i].name != NULL, "a column of \"%s\" has no name", table);
}

static void report(void)
{
    char begun[PLAIT_LOCK_TEXT_MAX] = "";
    check_plain_map(100);
    REQUIRE_OK(check_the.plugin->transport->report(on_row, begun));
}

const check check_contract[] = {
    {"contract/links", CHECK_SPIED, links, "it links nothing of Plait's"},
    {"contract/scope", CHECK_SPIED, scope, "settings are read in the scope of the call"},
    {"contract/errors", CHECK_SPIED, errors, "a callback that fails says why, and recovers"},
    {"contract/calls", CHECK_SPIED | CHECK_TRANSPORT, check_exercise,
     "the host is called on the job's thread, with sound numbers"},
    {"contract/send", CHECK_PROCESSES, sends, "`send` does not wait for a busy worker"},
    {"contract/wait", CHECK_SPIED | CHECK_TRANSPORT, waits,
     "`wait` sleeps at most once, in the host's poll"},
    {"contract/notify", CHECK_SPIED | CHECK_TRANSPORT | CHECK_NOTES, notes,
     "a note reaches each busy worker"},
    {"contract/report", CHECK_REPORTS, report, "`report` begins each table before its rows"},
    {0}};
