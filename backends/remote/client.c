#include "client.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { IDLE_MAX = 16 };

/* No mutex, so that a fork leaves none held. */
static remote_client *_Atomic idle[REMOTE_USES][IDLE_MAX];

void remote_client_free(remote_client *client)
{
    if (client == NULL)
        return;
    /* A forked child may have closed what it inherited, and reused the numbers. */
    if (client->forks != *remote_host->forks)
        client->commands.fd = client->waits.fd = -1;
    remote_conn_free(&client->commands);
    remote_conn_free(&client->waits);
    remote_pool_free(&client->pool);
    explicit_bzero(&client->config.server.url, sizeof client->config.server.url);
    free(client);
}

/* Keeps `client` in the first free slot from `slot` on. If there is none it replaces the last
 * client, whose server may no longer be in use. */
static void put(remote_client *client, size_t slot)
{
    remote_client *_Atomic *slots = idle[client->use];
    for (; slot < IDLE_MAX; slot++) {
        remote_client *none = NULL;
        if (atomic_compare_exchange_strong(&slots[slot], &none, client))
            return;
    }
    remote_client_free(atomic_exchange(&slots[IDLE_MAX - 1], client));
}

void remote_client_give(remote_client *client)
{
    if (client != NULL)
        put(client, 0);
}

static remote_client *find_idle(const remote_server *server, remote_use use)
{
    for (size_t slot = 0; slot < IDLE_MAX; slot++) {
        remote_client *client = atomic_exchange(&idle[use][slot], NULL);
        if (client == NULL)
            continue;
        const void *bytes = &client->config.server;
        if (client->forks != *remote_host->forks)
            remote_client_free(client);
        else if (memcmp(bytes, (const void *)server, sizeof *server) == 0)
            return client;
        else
            put(client, slot);
    }
    return NULL;
}

int remote_client_take(remote_client **taken, const remote_config *config, remote_use use)
{
    remote_client *client = *taken = find_idle(&config->server, use);
    if (client != NULL) {
        client->config.times = config->times;
        client->commands.failures = client->waits.failures = 0;
        return PLAIT_OK;
    }
    client = *taken = calloc(1, sizeof *client);
    if (client == NULL)
        return remote_fail_memory();
    memcpy(&client->config, config, sizeof *config);
    client->use = use;
    client->forks = *remote_host->forks;
    client->id = remote_new_id();
    snprintf(client->name, sizeof client->name, REMOTE_ID, client->id);
    remote_conn_init(&client->commands, &client->config, 0);
    remote_conn_init(&client->waits, &client->config, REMOTE_BLOCK_SECONDS);
    return PLAIT_OK;
}
