#include "reply.h"

#include <string.h>

bool rm_begins(const char *text, const char *prefix)
{
    return text != NULL && strncmp(text, prefix, strlen(prefix)) == 0;
}

void rm_reply_free(redisReply *reply)
{
    if (reply != NULL)
        freeReplyObject(reply);
}

size_t rm_reply_count(const redisReply *reply)
{
    return reply != NULL && reply->type == REDIS_REPLY_ARRAY ? reply->elements : 0;
}

const redisReply *rm_reply_at(const redisReply *array, size_t i)
{
    return i < rm_reply_count(array) ? array->element[i] : NULL;
}

plait_bytes rm_reply_bytes(const redisReply *array, size_t i)
{
    const redisReply *element = rm_reply_at(array, i);
    if (element == NULL || element->type != REDIS_REPLY_STRING)
        return (plait_bytes){NULL, 0};
    return (plait_bytes){element->str, element->len};
}

const char *rm_reply_text(const redisReply *array, size_t i)
{
    return rm_reply_bytes(array, i).data;
}

long long rm_reply_number(const redisReply *array, size_t i)
{
    const redisReply *element = rm_reply_at(array, i);
    return element != NULL && element->type == REDIS_REPLY_INTEGER ? element->integer : -1;
}

const redisReply *rm_reply_entries(const redisReply *reply, size_t stream)
{
    return rm_reply_at(rm_reply_at(reply, stream), 1);
}

bool rm_entry_id(char id[RM_ENTRY_MAX], const char *text)
{
    const size_t length = text == NULL ? 0 : strspn(text, "0123456789-");
    if (length == 0 || length >= RM_ENTRY_MAX || text[length] != '\0' || strchr(text, '-') == NULL)
        return false;
    memcpy(id, text, length + 1);
    return true;
}

bool rm_reply_entry(const redisReply *entries, size_t i, rm_entry *entry)
{
    const redisReply *pair = rm_reply_at(entries, i);
    if (!rm_entry_id(entry->id, rm_reply_text(pair, 0)))
        return false;
    /* One that was deleted while it was pending has no fields. */
    const plait_bytes bytes = rm_reply_bytes(rm_reply_at(pair, 1), 1);
    entry->problem = bytes.data == NULL ? "it was deleted" : rm_wire_parse(&entry->message, bytes);
    return true;
}
