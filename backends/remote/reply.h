/* Reads the server's replies without trusting their shape. Every function accepts NULL. */
#ifndef RM_REPLY_H
#define RM_REPLY_H

#include "module.h"
#include "wire.h"

#include <hiredis.h>

bool rm_begins(const char *text, const char *prefix);

void rm_reply_free(redisReply *reply);

/* Of an array; 0 for anything else. */
size_t rm_reply_count(const redisReply *reply);

/* An array's element. NULL, empty or -1 if it is missing or of another type. */
const redisReply *rm_reply_at(const redisReply *array, size_t i);
const char *rm_reply_text(const redisReply *array, size_t i);
plait_bytes rm_reply_bytes(const redisReply *array, size_t i);
long long rm_reply_number(const redisReply *array, size_t i);

typedef struct rm_entry {
    char id[RM_ENTRY_MAX];
    const char *problem; /* why there is no message, or NULL */
    rm_message message;  /* points into the reply */
} rm_entry;

/* The entries of one stream in a reply to XREAD or XREADGROUP. */
const redisReply *rm_reply_entries(const redisReply *reply, size_t stream);
/* False if there is no such entry, with a well-formed id. */
bool rm_reply_entry(const redisReply *entries, size_t i, rm_entry *entry);

/* Copies the id of an entry; false if `text` is none. */
bool rm_entry_id(char id[RM_ENTRY_MAX], const char *text);

#endif
