/* A pair of connections, kept between jobs and between lock calls. The server takes no command
 * on a connection that waits, so only one of them ever does. */
#ifndef REMOTE_CLIENT_H
#define REMOTE_CLIENT_H

#include "conn.h"
#include "pool.h"

/* How long a command on the waiting connection blocks, in seconds. */
#define REMOTE_BLOCK_SECONDS 1

enum { REMOTE_RUN_MAX = 48 };

typedef enum remote_use { REMOTE_FOR_JOBS, REMOTE_FOR_LOCKS, REMOTE_USES } remote_use;

typedef struct remote_client {
    remote_config config;
    remote_use use;
    unsigned forks;
    uint64_t id; /* names the key that it waits on */
    char name[REMOTE_ID_MAX];
    remote_conn commands;
    remote_conn waits;
    bool reading; /* a blocking read is queued on `waits` */

    /* For jobs. */
    uint64_t serial; /* numbers its sessions, and each posting of a chunk */
    remote_pool pool;
    bool read_many;
    size_t rivals; /* other jobs that wanted the pool, when it last heard */
    bool warned;   /* of a command that the server refuses, and jobs can do without */

    /* For locks: what was learned of the server on connection number `known`. */
    unsigned known;
    double known_until;
    double started; /* no later than this */
    double promoted;
    char run[REMOTE_RUN_MAX]; /* differs after a restart or a promotion */
    char evicts_by[32];       /* its policy, if it evicts keys */
    /* How long the present call waits for replies, as remote_conn_finish_by has it. */
    double deadline;
    double patience;
} remote_client;

/* For this thread alone, until it is given back or freed. */
int remote_client_take(remote_client **taken, const remote_config *config, remote_use use);
void remote_client_give(remote_client *client);
void remote_client_free(remote_client *client);

/* For locks: the reply to the latest command, or NULL. */
static inline redisReply *remote_client_reply(remote_client *client)
{
    return remote_conn_finish_by(&client->commands, client->deadline, client->patience);
}

/* memory.c. Brings what is known for locks up to date; false if there was no good reply. */
bool remote_memory_check(remote_client *client);
/* Until then, a lease that the server has forgotten may still run. */
double remote_memory_quiet_until(const remote_client *client);

#endif
