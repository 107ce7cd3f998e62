/* The keeper's tests. Each runs on several kinds of worker, which are copies of the test program.
 */
#ifndef TESTS_KEEPER_SUITE_H
#define TESTS_KEEPER_SUITE_H

#include "support/board.h"
#include "support/children.h"
#include "support/log.h"
#include "support/scratch.h"
#include "support/support.h"

#include <criterion/criterion.h>

#define KEEPER_SUITE(name) TestSuite(name, .init = keeper_setup, .fini = plait_pop, .timeout = 120)

/* Opens the board, registers the launcher "shell", and pushes two workers.
 *
 * The launcher starts its command here. shell.hosts lists its hosts, with blanks between, and each
 * has shell.workers. A host first runs the scratch file of its own name, if there is one, in the
 * shell that becomes its agent. It writes the agent's pid to NAME.pid, and sets HOST. */
void keeper_setup(void);
pid_t agent_of(const char *host_name);

/* The settings of each kind, to a NULL. The first kinds keep their workers, and all but the last of
 * those are the caller's own children. */
extern const char *const keeper_kinds[];
enum { CHILD_KINDS = 2, WARM_KINDS = 3, ALL_KINDS = 4 };
#define EACH_KIND(count)                                                                           \
    for (size_t kind = 0; kind < (count) && test_push("%s", keeper_kinds[kind]);                   \
         plait_pop(), kind++)
#define KIND keeper_kinds[kind]

/* Clears the board, and makes a job whose results are ints in `keeper_out`. */
plait_job keeper_job(plait_fn *fn, size_t count);
extern int keeper_out[MOST_ITEMS];

/* Tasks. The first gives the worker's pid; the second too, once it has seen `go`. */
int tell_pid(const plait_call *call);
int wait_for_go(const plait_call *call);

/* Neither gone nor a zombie. */
bool is_alive(pid_t pid);

#endif
