/* A map whose items each do what they are told, and the means to watch its processes. */
#ifndef TESTS_FORK_TRIAL_H
#define TESTS_FORK_TRIAL_H

#include "support/support.h"

#include <criterion/criterion.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define FORK_SUITE(name) TestSuite(name, .init = trial_setup, .fini = plait_pop, .timeout = 120)
#define MOST_ITEMS 2000
#define ITEM_EXIT_STATUS 7

typedef enum deed {
    WORK,
    FAIL,
    FAULT,
    ABORT,
    OVERFLOW_STACK,
    KILL_SELF,
    CALL_EXIT,
    VANISH, /* _exit(0) */
    HANG,
    HANG_DEAF, /* with every signal blocked */
    WAIT_FOR_GO,
    FIRST_ATTEMPT_ONLY = 0x100 /* with any of the above: later attempts work */
} deed;

/* Shared by a test and all its descendants. */
typedef struct notice_board {
    atomic_uint waiting; /* items that have begun to hang or wait */
    atomic_uint go;
    atomic_uint events; /* for the test's own use */
    atomic_uint runs[MOST_ITEMS];
    _Atomic pid_t pids[MOST_ITEMS];
} notice_board;
extern notice_board *board;

typedef struct trial {
    plait_job job;
    unsigned deeds[MOST_ITEMS];
    size_t results[MOST_ITEMS];
    int status[MOST_ITEMS];
} trial;

/* Pushes the fork backend, with two workers. */
void trial_setup(void);

/* Clears the board, and gives the one trial: `count` items that work. The job is self-contained. */
trial *trial_of(size_t count);
/* How many items have PLAIT_OK and the right result. */
size_t trial_good(const trial *run);
/* Runs a new trial, and says whether all went well. Unlike an assertion, it serves in any process.
 */
bool trial_passes(size_t count);
/* How many processes ran the items. */
size_t trial_processes(const trial *run);

/* Runs `body` in a child, as a program of its own that exits with 0 if `body` gives true. */
pid_t host_start(bool (*body)(void));
int wait_status(pid_t pid);
#define assert_host_passes(body) cr_assert_eq(wait_status(host_start(body)), 0)

/* Zombies count. */
bool has_children(void);
/* Looks again and again, for up to a minute, for what no event announces. */
bool eventually(bool (*holds)(void));

/* Makes a system call fail with this errno value, in this process and its descendants, for good. */
bool forbid_call(long number, int error);

#endif
