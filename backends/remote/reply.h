/* Reads the server's replies without trusting their shape. Every function accepts NULL. */
#ifndef REMOTE_REPLY_H
#define REMOTE_REPLY_H

#include "module.h"
#include "wire.h"

#include <hiredis.h>

bool remote_begins(const char *text, const char *prefix);

void remote_reply_free(redisReply *reply);

/* Of an array; 0 for anything else. */
size_t remote_reply_count(const redisReply *reply);

/* An array's element. NULL, empty or -1 if it is missing or of another type. */
const redisReply *remote_reply_at(const redisReply *array, size_t i);
const char *remote_reply_text(const redisReply *array, size_t i);
plait_bytes remote_reply_bytes(const redisReply *array, size_t i);
long long remote_reply_number(const redisReply *array, size_t i);

typedef struct remote_entry {
    char id[REMOTE_ENTRY_MAX];
    const char *problem;    /* why there is no message, or NULL */
    remote_message message; /* points into the reply */
} remote_entry;

/* The entries of one stream in a reply to XREAD or XREADGROUP. */
const redisReply *remote_reply_entries(const redisReply *reply, size_t stream);
/* False if there is no such entry, with a well-formed id. */
bool remote_reply_entry(const redisReply *entries, size_t i, remote_entry *entry);

/* Copies the id of an entry; false if `text` is none. */
bool remote_entry_id(char id[REMOTE_ENTRY_MAX], const char *text);

#endif
