#include "reply.h"

#include <string.h>

bool remote_begins(const char *text, const char *prefix)
{
    return text != NULL && strncmp(text, prefix, strlen(prefix)) == 0;
}

void remote_reply_free(redisReply *reply)
{
    if (reply != NULL)
        freeReplyObject(reply);
}

size_t remote_reply_count(const redisReply *reply)
{
    return reply != NULL && reply->type == REDIS_REPLY_ARRAY ? reply->elements : 0;
}

const redisReply *remote_reply_at(const redisReply *array, size_t i)
{
    return i < remote_reply_count(array) ? array->element[i] : NULL;
}

plait_bytes remote_reply_bytes(const redisReply *array, size_t i)
{
    const redisReply *element = remote_reply_at(array, i);
    if (element == NULL || element->type != REDIS_REPLY_STRING)
        return (plait_bytes){NULL, 0};
    return (plait_bytes){element->str, element->len};
}

const char *remote_reply_text(const redisReply *array, size_t i)
{
    return remote_reply_bytes(array, i).data;
}

long long remote_reply_number(const redisReply *array, size_t i)
{
    const redisReply *element = remote_reply_at(array, i);
    return element != NULL && element->type == REDIS_REPLY_INTEGER ? element->integer : -1;
}

const redisReply *remote_reply_entries(const redisReply *reply, size_t stream)
{
    return remote_reply_at(remote_reply_at(reply, stream), 1);
}

bool remote_entry_id(char id[REMOTE_ENTRY_MAX], const char *text)
{
    const size_t length = text == NULL ? 0 : strspn(text, "0123456789-");
    if (length == 0 || length >= REMOTE_ENTRY_MAX || text[length] != '\0' ||
        strchr(text, '-') == NULL)
        return false;
    memcpy(id, text, length + 1);
    return true;
}

bool remote_reply_entry(const redisReply *entries, size_t i, remote_entry *entry)
{
    const redisReply *pair = remote_reply_at(entries, i);
    if (!remote_entry_id(entry->id, remote_reply_text(pair, 0)))
        return false;
    /* One that was deleted while it was pending has no fields. */
    const plait_bytes bytes = remote_reply_bytes(remote_reply_at(pair, 1), 1);
    entry->problem =
        bytes.data == NULL ? "it was deleted" : remote_wire_parse(&entry->message, bytes);
    return true;
}
