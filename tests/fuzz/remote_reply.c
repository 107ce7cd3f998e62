/* What comes from the server: a message by itself, and a stream's entries in a reply. */
#include "backends/remote/reply.h"

#include <stdlib.h>
#include <string.h>

/* A message that is accepted lies within its bytes, and has one spelling. */
static void check(const rm_message *message, plait_bytes bytes)
{
    unsigned char header[RM_HEADER_SIZE];
    rm_wire_header(header, message);
    if (rm_message_size(message) != bytes.size || memcmp(header, bytes.data, sizeof header) != 0 ||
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
    rm_entry entry;
    for (size_t stream = 0; stream < rm_reply_count(reply); stream++) {
        const redisReply *entries = rm_reply_entries(reply, stream);
        for (size_t i = 0; rm_reply_entry(entries, i, &entry); i++)
            if (entry.problem == NULL)
                check(&entry.message, rm_reply_bytes(rm_reply_at(rm_reply_at(entries, i), 1), 1));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rm_message message;
    if (rm_wire_parse(&message, (plait_bytes){data, size}) == NULL)
        check(&message, (plait_bytes){data, size});

    redisReader *reader = claims_a_huge_array(data, size) ? NULL : redisReaderCreate();
    if (reader == NULL)
        return 0;
    void *reply = NULL;
    if (redisReaderFeed(reader, (const char *)data, size) == REDIS_OK &&
        redisReaderGetReply(reader, &reply) == REDIS_OK) {
        read_entries(reply);
        rm_reply_free(reply);
    }
    redisReaderFree(reader);
    return 0;
}
