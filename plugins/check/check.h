/* The conformance suite: what its checks share. Of Plait, it uses only the public API.
 *
 * Each check has a process to itself, and ends it at the first broken promise. So checks free
 * nothing when they fail, and a helper that cannot do its job does not return. */
#ifndef CHECK_H
#define CHECK_H

#include "suite.h"

#include "common/clock.h"

#include <plait/plugin.h>

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#define CHECK_COUNT(array) (sizeof(array) / sizeof *(array))

/* What a plugin is or claims. The traits of locks come last. */
enum {
    CHECK_MAPS = 1U << 0,
    CHECK_TEAM = 1U << 1,
    CHECK_PARALLEL = 1U << 2,
    CHECK_LOCAL = 1U << 3, /* workers see the caller's memory, or a fresh copy of it */
    CHECK_ISOLATION = 1U << 4,
    CHECK_REMOTE = 1U << 5,
    CHECK_STOPS = 1U << 6, /* a busy worker can be told of a cancellation, or stopped */
    CHECK_NOTES = 1U << 7, /* it can be told */
    CHECK_OBSERVER = 1U << 8,
    CHECK_ANY = 1U << 9,        /* A check that needs no trait at all loads the plugin itself. */
    CHECK_SPIED = 1U << 10,     /* it has a file, so that a check which needs this gets the spy */
    CHECK_TRANSPORT = 1U << 11, /* one of its own, and not the keeper's */
    CHECK_PROCESSES = 1U << 12, /* a transport or a launcher */
    CHECK_OWNED = 1U << 13,     /* its isolated workers are there for their caller alone */
    CHECK_REPORTS = 1U << 14,
    CHECK_LAUNCHER = 1U << 15,
    CHECK_NEAR = 1U << 16, /* a launcher with PLAIT_LAUNCH_LOCAL */
    CHECK_LOCKS = 1U << 17,
    CHECK_LOCKS_FORKS = 1U << 18, /* each extent includes the narrower ones */
    CHECK_LOCKS_HOST = 1U << 19,
    CHECK_LOCKS_CLUSTER = 1U << 20,
    CHECK_LOCKS_FILES = 1U << 21,
    CHECK_LOCKS_LEASED = 1U << 22,
    CHECK_LOCKS_OWNER = 1U << 23,
    CHECK_LOCKS_BREAK = 1U << 24,
    CHECK_LOCKS_PLACE = 1U << 25
};

/* Each ends with a NULL name. */
extern const check check_maps[], check_workers[], check_errors[], check_streams[], check_reduces[],
    check_callers[], check_cancels[], check_manners[], check_isolation[], check_locks[],
    check_holders[], check_sharing[], check_observers[], check_leaks[], check_contract[],
    check_lives[], check_surroundings[], check_descendants[], check_launchers[];

/* The plugin under test. */
typedef struct check_subject {
    const char *name;
    unsigned traits;
    double patience;      /* how long to wait for what must happen; under the check's time limit */
    char *const *command; /* runs this check again */
    const plait_plugin *plugin;
} check_subject;

extern check_subject check_the;

/* Fills in its `plugin` and `traits`. */
void check_load(void);
bool check_has(unsigned traits);
plait_reach check_reach(void);
/* For a duty that came with level 2: a transport of a lower level is only told, by a skip. */
_Noreturn void check_fail_if_bound(const char *fault);

/* Verdicts (verdict.c). */

void check_begin(const char *name);
void check_pass(const char *detail);
_Noreturn void check_fail(const char *format, ...) PLAIT_PRINTF(1, 2);
_Noreturn void check_skip(const char *format, ...) PLAIT_PRINTF(1, 2);
/* Says which case is running, for a failure's message. Main thread only. */
void check_case(const char *format, ...) PLAIT_PRINTF(1, 2);
/* A private directory, removed with the verdict. */
const char *check_directory(void);
/* Makes such a directory in TMPDIR. False, with errno, if it cannot. */
bool check_make_directory(char *path, size_t size);
void check_remove_tree(const char *path);
/* Fails if `body` writes to standard output or error, other than through the log. */
void check_silent(void (*body)(void));

#define REQUIRE(condition, ...) ((condition) ? (void)0 : check_fail(__VA_ARGS__))
#define REQUIRE_CODE(call, code) check_code((call), (code), #call)
#define REQUIRE_OK(call) check_code((call), PLAIT_OK, #call)
void check_code(int got, int expected, const char *call);

/* Tools (tools.c). */

void check_nap(double seconds);
/* False if the counter has not reached `target` within `patience` seconds. */
bool check_reaches(const atomic_uint *counter, unsigned target, double patience);
/* The same, or else fails with "gave up waiting for WHAT". */
void check_await(const atomic_uint *counter, unsigned target, const char *what);
void *check_alloc(size_t count, size_t size);
void check_push(const char *format, ...) PLAIT_PRINTF(1, 2);
pthread_t check_thread(void *(*body)(void *), void *argument);
void check_join(pthread_t thread);
/* Runs `body` in a forked child, where a failure fails the check. */
pid_t check_fork(void (*body)(void *), void *argument);
/* Such a body: it leaves by `exit`, and so runs the exit handlers. */
_Noreturn void check_exit(void *unused);
void check_reap(pid_t child);
void check_kill(pid_t child);
/* How many entries a directory has, such as /proc/self/fd. */
size_t check_entries(const char *directory);
/* Repeating `exercise` adds at most `slack` entries to such a directory. */
void check_stays_flat(void (*exercise)(void), const char *directory, size_t slack);
/* Repeating `exercise` does not keep adding `step` or more a round to what `measure` gives. */
void check_stops_growing(void (*exercise)(void), size_t (*measure)(void), size_t step,
                         const char *what);
/* A zombie counts as dead, since an orphan's new parent may be slow to reap it. */
bool check_is_alive(pid_t process);
/* How many living children this process has. */
size_t check_children(void);
/* For a promise that involves a short time, which a busy machine can break by itself: `holds` is
 * given ever longer times, and one success is enough. */
bool check_holds_in_time(bool (*holds)(double seconds), double shortest);

/* The board (board.c): a mapped file through which the items in any process of this machine tell
 * the check what they did, and wait for it. */

#define CHECK_VISITS 4096

typedef struct check_board {
    char host[256];
    double patience;
    atomic_uint started; /* calls */
    atomic_uint inside;
    atomic_uint clashes;
    atomic_uint beats;    /* rises while a lingering item runs */
    atomic_uint steps[4]; /* for each check to use as it likes */
    atomic_int victim;    /* the process of the latest item to linger or hang */
    _Atomic uint64_t token;
    atomic_uint visits[CHECK_VISITS];
} check_board;

/* Holds no pointer, so that it can be part of a task's `arg`. Empty for no board. */
typedef struct check_address {
    char path[512];
} check_address;

/* Gives the check's board, zeroed. Skips the check if the backend's workers cannot reach it. */
check_board *check_board_new(check_address *address);
/* In an item. NULL if the board is out of reach. */
check_board *check_board_open(const check_address *address);
void check_board_close(check_board *board);

/* The usual item (item.c): maps uint64_t to uint64_t, and misbehaves as its plan says. */

typedef enum check_fault {
    CHECK_FAIL,   /* plait_fail */
    CHECK_RETURN, /* returns CHECK_VALUE */
    CHECK_SEGV,
    CHECK_ABORT,
    CHECK_KILL,
    CHECK_EXIT,   /* _exit(0) */
    CHECK_POLL,   /* runs until plait_cancelled */
    CHECK_LINGER, /* runs for a while, deaf to cancellation */
    CHECK_HANG,
    CHECK_GATE /* waits until the board's steps[0] is set, then succeeds */
} check_fault;

#define CHECK_VALUE 42

typedef struct check_plan {
    check_address board;
    size_t bad[4]; /* the items that have the fault */
    size_t bad_count;
    double nap; /* for every call */
    check_fault fault;
    unsigned bad_attempts; /* they recover after this many; 0 for never */
} check_plan;

int check_item(const plait_call *call);
uint64_t check_input(size_t index);
uint64_t check_answer(size_t index);
bool check_is_bad(const check_plan *plan, size_t index);

/* A job of check_item, with its arrays and `status`. */
plait_job check_job(size_t count, const check_plan *plan);
void check_job_free(plait_job *job);
/* The item's status is PLAIT_OK, and its result is right. */
void check_result(const plait_job *job, size_t index);
void check_results(const plait_job *job);
void check_status(const plait_job *job, size_t index, int expected);
/* The latest error names this item. */
void check_blames(size_t index);
/* Runs a whole job without faults, and checks it. */
void check_plain_map(size_t count);
/* No lingering or hanging item is still running. */
void check_stopped(const check_board *board);

/* Runs a task through every entry point, and as `combine` and as a half, which has only `arg`
 * (entries.c). Its data has this size and alignment, but for some items of a smaller size. */
void check_every_entry(plait_fn *fn, const void *arg, size_t arg_size, const char *when);
#define CHECK_ITEM_SIZE 64

/* Uses all that the plugin is, briefly: maps that succeed and fail, and a lock that is asked for
 * twice (manners.c). */
void check_exercise(void);

/* The spy (spy.c). It fails the check if a callback breaks a rule of the plugin interface. */

/* A setting by which the spy knows the check's scope. */
#define CHECK_MARK "max_deliveries"
#define CHECK_MARK_VALUE 77

typedef struct check_findings {
    void *object;       /* the plugin's, from dlopen */
    atomic_bool marked; /* every call is now made under CHECK_MARK */
    bool poll_fails;
    /* If set, it stands in for the transport's `wait`, and polls are kept short. */
    int (*wait)(plait_session *session);
    double in_wait; /* seconds */
    double asleep;  /* those of them that were spent in the host's poll */
} check_findings;

extern check_findings check_spy;

/* Before anything has loaded the plugin. */
void check_spy_install(void);
/* The transport's own callbacks. */
int check_spy_wait(plait_session *session);
void check_spy_notify(plait_session *session, uint64_t note);

/* Locks, at the widest reach that the plugin claims (locking.c). */

/* A name that no other run of a check uses. */
check_address check_lock_name(const char *suffix);
plait_lock *check_lock_open(const char *suffix);
/* Opens the lock "main" and acquires it. */
plait_lock *check_lock_take(void);
void check_lock_drop(plait_lock *lock);
/* What another thread gets when it asks for the lock. It releases what it gets. */
int check_lock_elsewhere(plait_lock *lock, double timeout);
/* To be called with the lock held: counts a clash on the board if another holder is here too. */
void check_lock_visit(check_board *board);
/* Takes and releases the lock CHECK_TURNS times, with a visit each time. */
void check_lock_turns(plait_lock *lock, check_board *board);
/* Asks for the lock without a pause, for a moment, to find a grant that is not one step. */
void check_lock_race(plait_lock *lock, check_board *board);
/* The latest grant has a higher token than any that the board has seen. */
void check_token_rose(const plait_lock *lock, check_board *board);

#define CHECK_TURNS 25

#endif
