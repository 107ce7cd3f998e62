/* A map whose items each do what they are told, and the means to watch its processes. */
#ifndef TESTS_SUPPORT_SCRIPTED_H
#define TESTS_SUPPORT_SCRIPTED_H

#include "support/board.h"
#include "support/children.h"
#include "support/support.h"

#include <criterion/criterion.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define FORK_SUITE(name) TestSuite(name, .init = scripted_setup, .fini = plait_pop, .timeout = 120)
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

typedef struct scripted_map {
    plait_job job;
    unsigned deeds[MOST_ITEMS];
    size_t results[MOST_ITEMS];
    int status[MOST_ITEMS];
} scripted_map;

/* Pushes the fork backend, with two workers. */
void scripted_setup(void);

/* Clears the board, and gives the one map: `count` items that work. The job is self-contained. */
scripted_map *scripted_of(size_t count);
/* How many items have PLAIT_OK and the right result. */
size_t scripted_good(const scripted_map *run);
/* Runs a new map, and says whether all went well. Unlike an assertion, it serves in any process.
 */
bool scripted_passes(size_t count);
/* How many processes ran the items. */
size_t scripted_processes(const scripted_map *run);

/* Runs `body` in a child, as a program of its own that exits with 0 if `body` gives true. */
pid_t host_start(bool (*body)(void));
#define assert_host_passes(body) cr_assert_eq(wait_status(host_start(body)), 0)

#endif
