/* What the suites of the remote backend share. */
#ifndef TESTS_REMOTE_SUITE_H
#define TESTS_REMOTE_SUITE_H

#include "support/server.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SUITE(name) TestSuite(name, .init = server_setup, .timeout = 120)

enum { ITEMS_MAX = 1024 };

/* What the task `work` does besides squaring the index and noting its run on the board. */
typedef struct orders {
    size_t from; /* the items in [from, to) do the following */
    size_t to;
    int waits;  /* for board->go */
    int raises; /* a signal */
    int exits;  /* with this status less one */
    int fails;
} orders;

int work(const plait_call *call);
/* Emits its input twice. */
int twice(const plait_call *call);

/* A map of `work`, on this thread or another. */
typedef struct squares_map {
    orders orders;
    plait_job job;
    uint64_t out[ITEMS_MAX];
    int status[ITEMS_MAX];
    pthread_t thread;
    int code;
    const plait_error *error; /* valid until the next map */
} squares_map;

squares_map *squares_new(size_t count, orders told);
int squares_run(squares_map *self);
squares_map *squares_start(squares_map *self);
int squares_join(squares_map *self);

/* The map ended with PLAIT_OK and every square. */
void assert_squares(const squares_map *self);
/* A plain map of so many items does. */
void assert_map_works(size_t count);

void start_cluster(unsigned workers);

/* A copy of this program with another build id, which is written to `theirs`; ours to `ours`. */
const char *another_build(const char *name, char ours[41], char theirs[41]);

/* A port on loopback that was free a moment ago. */
unsigned free_port(void);

#endif
