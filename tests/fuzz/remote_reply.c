/* What comes from the server: a message by itself, and a stream's entries in a reply. */
#include "backends/remote/reply.h"

#include <stdlib.h>
#include <string.h>

/* A message that is accepted lies within its bytes, and has one spelling. */
static void check(const remote_message *message, plait_bytes bytes)
{
    unsigned char header[REMOTE_HEADER_SIZE];
    remote_wire_header(header, message);
    if (remote_message_size(message) != bytes.size ||
        memcmp(header, bytes.data, sizeof header) != 0 ||
        (const char *)message->body.data + message->body.size !=
            (const char *)bytes.data + bytes.size)
        abort();
}

/* hiredis makes room for as many elements as an array claims, before they come. */
static bool claims_a_huge_array(const uint8_t *data, size_t size)
{
    for (size_t at = 0, digits = 0, counting = 0; at < size; at++) {
        const bool digit = data[at] >= '0' && data[at] <= '9';
        digits = digit && counting ? digits + 1 : 0;
        counting = data[at] == '*' || digits > 0;
        if (digits > 4)
            return true;
    }
    return false;
}

static void read_entries(const redisReply *reply)
{
    remote_entry entry;
    for (size_t stream = 0; stream < remote_reply_count(reply); stream++) {
        const redisReply *entries = remote_reply_entries(reply, stream);
        for (size_t i = 0; remote_reply_entry(entries, i, &entry); i++)
            if (entry.problem == NULL)
                check(&entry.message,
                      remote_reply_bytes(remote_reply_at(remote_reply_at(entries, i), 1), 1));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    remote_message message;
    if (remote_wire_parse(&message, (plait_bytes){data, size}) == NULL)
        check(&message, (plait_bytes){data, size});

    redisReader *reader = claims_a_huge_array(data, size) ? NULL : redisReaderCreate();
    if (reader == NULL)
        return 0;
    void *reply = NULL;
    if (redisReaderFeed(reader, (const char *)data, size) == REDIS_OK &&
        redisReaderGetReply(reader, &reply) == REDIS_OK) {
        read_entries(reply);
        remote_reply_free(reply);
    }
    redisReaderFree(reader);
    return 0;
}
