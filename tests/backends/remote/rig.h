/* A private server, and workers that are copies of the test program. What cannot be done aborts
 * the test, and whatever was started dies with it. */
#ifndef TESTS_RIG_H
#define TESTS_RIG_H

#include "support/support.h"

#include <hiredis.h>
#include <sys/types.h>

#define RIG_CHECK(condition) ((condition) ? (void)0 : rig_give_up(#condition, __FILE__, __LINE__))
_Noreturn void rig_give_up(const char *what, const char *file, int line);

/* Waits up to a minute for a state that no event tells of. */
#define RIG_AWAIT(condition)                                                                       \
    for (const double until_ = rig_now() + 60; !(condition); rig_pause(0.01))                      \
    RIG_CHECK(rig_now() < until_ && #condition)

/* Memory that the test shares with its workers. */
typedef struct rig_board {
    atomic_uint entered; /* items that have begun */
    atomic_uint gate;
    atomic_uint runs[1024]; /* by item */
    atomic_int pids[1024];  /* of the process that last ran it */
    atomic_uint count;      /* for the test to use */
    _Atomic uint64_t token;
} rig_board;

extern rig_board *board;

double rig_now(void);
void rig_pause(double seconds);

bool rig_has_server(void);
/* First in main: serves and exits if this process is a worker. `prepare` may be NULL. */
void rig_serve_if_worker(void (*prepare)(void));

/* Makes the test's directory and board, and points remote.url at a socket there. */
void rig_init(void);
/* A path in that directory; valid for the next seven calls. */
const char *rig_path(const char *name);
/* Sets a variable, for this process and later workers. NULL removes it. */
void rig_set(const char *name, const char *format, ...) PLAIT_PRINTF(2, 3);

/* Starts the server on that socket, with more lines of configuration, and waits for it. */
void rig_server_start(const char *configuration);
void rig_server_signal(int signal);
void rig_server_kill(void);

/* The reply is valid until the next command. The format is hiredis's. */
const redisReply *rig_command(const char *format, ...);
/* How many keys match, and the name of one that does. */
size_t rig_key_count(const char *pattern);
const char *rig_key(const char *pattern);
/* How often the server has run a command, given in lower case. */
long rig_calls(const char *command);

/* Forks a child that dies with the test. */
pid_t rig_fork(void);
/* Runs a program to its end; true if it succeeded. */
bool rig_run(const char *const *argv);
/* Starts a worker and waits until it is ready. `program` is NULL for this one. */
pid_t rig_worker(const char *program);
/* Whether a process or a thread is waiting in the kernel. */
bool rig_is_asleep(pid_t id);
/* Signals a child, unless with 0, and returns its wait status. */
int rig_end(pid_t pid, int signal);

#endif
