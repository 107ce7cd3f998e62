#include "client.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { IDLE_MAX = 16 };

/* No mutex, so that a fork leaves none held. */
static rm_client *_Atomic idle[RM_USES][IDLE_MAX];

void rm_client_free(rm_client *client)
{
    if (client == NULL)
        return;
    /* A forked child may have closed what it inherited, and reused the numbers. */
    if (client->forks != *rm_host->forks)
        client->commands.fd = client->waits.fd = -1;
    rm_conn_free(&client->commands);
    rm_conn_free(&client->waits);
    rm_pool_free(&client->pool);
    explicit_bzero(&client->config.server.url, sizeof client->config.server.url);
    free(client);
}

/* If `client` finds no room from `slot` on, the last one makes way: it may be for a server that
 * is no longer used. */
static void put(rm_client *client, size_t slot)
{
    rm_client *_Atomic *slots = idle[client->use];
    for (; slot < IDLE_MAX; slot++) {
        rm_client *none = NULL;
        if (atomic_compare_exchange_strong(&slots[slot], &none, client))
            return;
    }
    rm_client_free(atomic_exchange(&slots[IDLE_MAX - 1], client));
}

void rm_client_give(rm_client *client)
{
    if (client != NULL)
        put(client, 0);
}

static rm_client *find_idle(const rm_server *server, rm_use use)
{
    for (size_t slot = 0; slot < IDLE_MAX; slot++) {
        rm_client *client = atomic_exchange(&idle[use][slot], NULL);
        if (client == NULL)
            continue;
        const void *bytes = &client->config.server;
        if (client->forks != *rm_host->forks)
            rm_client_free(client);
        else if (memcmp(bytes, (const void *)server, sizeof *server) == 0)
            return client;
        else
            put(client, slot);
    }
    return NULL;
}

int rm_client_take(rm_client **taken, const rm_config *config, rm_use use)
{
    rm_client *client = *taken = find_idle(&config->server, use);
    if (client != NULL) {
        client->config.times = config->times;
        client->commands.failures = client->waits.failures = 0;
        return PLAIT_OK;
    }
    uint64_t id;
    const int code = rm_new_id(&id);
    if (code != PLAIT_OK)
        return code;
    client = *taken = calloc(1, sizeof *client);
    if (client == NULL)
        return rm_fail_memory();
    memcpy(&client->config, config, sizeof *config);
    client->use = use;
    client->forks = *rm_host->forks;
    client->id = id;
    snprintf(client->name, sizeof client->name, RM_ID, id);
    rm_conn_init(&client->commands, &client->config, 0);
    rm_conn_init(&client->waits, &client->config, RM_BLOCK_SECONDS);
    return PLAIT_OK;
}
