/* What the contestants that use the group's server share. */
#ifndef BENCH_REMOTE_SERVER_H
#define BENCH_REMOTE_SERVER_H

#include "bench.h"

#include <hiredis.h>

enum { WORKERS = 2, TRIPS = 1001, LARGE_ITEMS = 96, LARGE_SIZE = 1 << 20 };

static inline redisReply *next_reply(redisContext *server)
{
    void *reply = NULL;
    BENCH_CHECK(redisGetReply(server, &reply) == REDIS_OK, "%s", server->errstr);
    BENCH_CHECK(((redisReply *)reply)->type != REDIS_REPLY_ERROR, "%s", ((redisReply *)reply)->str);
    return reply;
}

static inline void skip_replies(redisContext *server, size_t count)
{
    while (count-- > 0)
        freeReplyObject(next_reply(server));
}

static inline redisContext *connect_to_server(void)
{
    const char *port = getenv("BENCH_PORT");
    const char *password = getenv("PLAIT_REMOTE_PASSWORD");
    BENCH_CHECK(port != NULL && password != NULL, "the group starts the server for this");
    redisContext *server = redisConnect("127.0.0.1", (int)bench_number(port));
    BENCH_CHECK(server != NULL && server->err == 0, "cannot reach the server");
    server->reader->maxbuf = 0; /* keeps its buffer, which is faster for large replies */
    redisAppendCommand(server, "AUTH %s", password);
    skip_replies(server, 1);
    return server;
}

/* Each large item begins with its own number. */
static inline char *large_items(void)
{
    char *items = bench_alloc(LARGE_ITEMS, LARGE_SIZE);
    for (size_t i = 0; i < LARGE_ITEMS; i++)
        memcpy(items + i * LARGE_SIZE, &i, sizeof i);
    return items;
}

#endif
