/* Other processes that use a dir lock as they are told, and the files of that lock. */
#ifndef TESTS_DIR_CLIENT_H
#define TESTS_DIR_CLIENT_H

#include "shim.h"
#include "support/children.h"
#include "support/scratch.h"
#include "support/support.h"

#include <criterion/criterion.h>
#include <string.h>
#include <sys/types.h>

/* A wait that should end long before this. */
#define PATIENT 50.0

#define STEADY "lock.lease=never dir.foreign_timeout=never"
#define BRIEF "lock.lease=50ms dir.foreign_timeout=never"
#define HASTY "lock.lease=never dir.foreign_timeout=20ms"

typedef enum deed {
    ACQUIRE,
    CHECK,
    RELEASE,
    CYCLE, /* all three, as far as they go */
    BREAK
} deed;

typedef struct client {
    pid_t pid;
    shim shim;
    atomic_uint asked;
    atomic_uint events; /* answers, and signals that the shim is about to raise */
    unsigned events_seen;
    deed deed;
    double timeout;
    int code;
    uint64_t token;
    char message[1024];
    char takeover[256];
    atomic_uint troubles;
    atomic_int trouble; /* the latest one's code */
} client;

#define assert_deed(who, what, timeout, expected)                                                  \
    do {                                                                                           \
        const int got_ = client_do((who), (what), (timeout));                                      \
        cr_assert_eq(got_, (expected), "%s of %s gave %s: %s", #what, #who, plait_code_name(got_), \
                     (who)->message);                                                              \
    } while (0)

/* The lock that every function here is about, and the directory that holds it. */
extern char lock_path[512];
extern char lock_parent[256];

/* Picks a new lock, in a new directory. */
void new_lock(void);
plait_lock *open_lock(void);

/* `prepare` may be NULL. It runs first in the new process, which ends with this one. */
client *client_start(const char *settings, void (*prepare)(void));
client *client_holding(const char *settings, void (*prepare)(void));
void client_ask(client *self, deed what, double timeout);
/* Returns the deed's code, or -1 once the shim has killed or stopped the process. */
int client_wait(client *self);
int client_do(client *self, deed what, double timeout);
/* Returns once a SIGSTOP or SIGKILL has taken effect. A killed client stays a zombie. */
void client_signal(const client *self, int signal);
void client_end(client *self);

/* Patterns and paths are relative to `lock_parent`, which is the scratch directory. */
size_t count_matches(const char *pattern);
const char *only_match(const char *pattern);
/* Nothing is on disk but the arbiter, and one free baton in it. */
void assert_tidy(void);

#endif
