#include "wire.h"

#include <string.h>

#define MAGIC "PLR"
#define EXPIRY_MAX ((uint64_t)24 * 3600 * 1000)

static void put(unsigned char **at, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *(*at)++ = (unsigned char)(value >> (8 * i));
}

static uint64_t get(const unsigned char **at, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t) * (*at)++ << (8 * i);
    return value;
}

void remote_wire_header(unsigned char header[REMOTE_HEADER_SIZE], const remote_message *message)
{
    for (size_t i = 0; i < strlen(MAGIC); i++)
        put(&header, (unsigned char)MAGIC[i], 1);
    put(&header, REMOTE_VERSION, 1);
    put(&header, message->kind, 4);
    put(&header, message->caller, 8);
    put(&header, message->session, 8);
    put(&header, message->ticket, 8);
    put(&header, message->value, 8);
    put(&header, message->expiry, 8);
    put(&header, message->arg_size, 8);
    put(&header, message->job.size, 4);
    put(&header, message->arg.size, 4);
    put(&header, message->body.size, 8);
}

static bool is_consistent(const remote_message *message)
{
    if (message->kind != REMOTE_CHUNK)
        return message->job.size == 0 && message->arg.size == 0 && message->arg_size == 0;
    return message->ticket != 0 && message->expiry > 0 && message->expiry <= EXPIRY_MAX &&
           message->arg_size <= PTRDIFF_MAX &&
           message->arg.size ==
               (remote_arg_is_inline(message->arg_size) ? message->arg_size : REMOTE_DIGEST_SIZE);
}

const char *remote_wire_parse(remote_message *message, plait_bytes bytes)
{
    const unsigned char *at = bytes.data;
    if (bytes.size <= strlen(MAGIC) || memcmp(at, MAGIC, strlen(MAGIC)) != 0)
        return "it is not one of Plait's";
    at += strlen(MAGIC);
    if (get(&at, 1) != REMOTE_VERSION)
        return "it is from another version of Plait";
    if (bytes.size > REMOTE_MESSAGE_MAX)
        return "it is larger than 256 MiB";
    if (bytes.size < REMOTE_HEADER_SIZE)
        return "it is cut short";
    const uint64_t kind = get(&at, 4);
    if (kind < REMOTE_CHUNK || kind > REMOTE_PRINTED)
        return "its kind is unknown";
    message->kind = (remote_kind)kind;
    message->caller = get(&at, 8);
    message->session = get(&at, 8);
    message->ticket = get(&at, 8);
    message->value = get(&at, 8);
    message->expiry = get(&at, 8);
    message->arg_size = get(&at, 8);
    const uint64_t job = get(&at, 4);
    const uint64_t arg = get(&at, 4);
    const uint64_t body = get(&at, 8);
    if (body > bytes.size || REMOTE_HEADER_SIZE + job + arg + body > bytes.size)
        return "it is cut short";
    message->job = (plait_bytes){at, (size_t)job};
    message->arg = (plait_bytes){at + job, (size_t)arg};
    message->body = (plait_bytes){at + job + arg, (size_t)body};
    if (remote_message_size(message) != bytes.size || !is_consistent(message))
        return "its header contradicts itself";
    return NULL;
}
