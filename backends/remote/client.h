/* A pair of connections, kept between jobs and between lock calls. The server takes no command
 * on a connection that waits, so only one of them ever does. */
#ifndef RM_CLIENT_H
#define RM_CLIENT_H

#include "conn.h"
#include "pool.h"

/* How long a command on the waiting connection blocks, in seconds. */
#define RM_BLOCK_SECONDS 1

enum { RM_RUN_MAX = 48 };

typedef enum rm_use { RM_FOR_JOBS, RM_FOR_LOCKS, RM_USES } rm_use;

typedef struct rm_client {
    rm_config config;
    rm_use use;
    unsigned forks;
    uint64_t id; /* names the key that it waits on */
    char name[RM_ID_MAX];
    rm_conn commands;
    rm_conn waits;
    bool reading; /* a blocking read is queued on `waits` */

    /* For jobs. */
    uint64_t serial; /* numbers its sessions, and each posting of a chunk */
    rm_pool pool;
    bool read_many;

    /* For locks: what was learned of the server on connection number `known`. */
    unsigned known;
    double started;       /* no later than this */
    char run[RM_RUN_MAX]; /* differs after a restart */
} rm_client;

/* For this thread alone, until it is given back or freed. */
int rm_client_take(rm_client **taken, const rm_config *config, rm_use use);
void rm_client_give(rm_client *client);
void rm_client_free(rm_client *client);

#endif
