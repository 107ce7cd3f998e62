/* A map, a reduction and a stream. It prints their results, and how many items ran. */
#include <plait.h>

#include <stdatomic.h>
#include <stdio.h>

#ifndef FACTOR
#define FACTOR 2
#endif

static atomic_uint ran;

static int scale(const plait_call *call)
{
    ran++;
    const unsigned char value = (unsigned char)(*(const char *)call->in * FACTOR);
    if (call->out == NULL)
        return plait_emit(call, call->in, call->in_size);
    *(unsigned char *)call->out = (unsigned char)(value + *(const char *)call->arg);
    return 0;
}
PLAIT_TASK(scale);

static int add(const plait_call *call)
{
    const unsigned char *pair = call->in;
    *(unsigned char *)call->out = (unsigned char)(pair[0] + pair[1]);
    return 0;
}

static int next_word(plait_feed *feed, void *unused)
{
    (void)unused;
    feed->data = "journal";
    feed->size = feed->index + 1;
    return feed->index < 3 ? PLAIT_OK : PLAIT_END;
}

static int print_word(const plait_result *result, void *unused)
{
    (void)unused;
    return printf("%s%s ", (const char *)result->out.data, result->delivered ? "!" : "") < 0;
}

int main(void)
{
    const char in[] = {1, 2, 3, 4};
    unsigned char out[4];
    unsigned char sum = 0;
    const plait_job common = {.fn = scale, .arg = "\1", .arg_size = 1, .seed = 5};
    plait_job map = common;
    map.count = sizeof in;
    map.in = in;
    map.out = out;
    map.in_size = map.out_size = 1;
    plait_job reduction = map;
    reduction.out = &sum;
    reduction.combine = add;
    map.label = "a \"map\"\033";
    plait_job stream = common;
    stream.source = next_word;
    stream.sink = print_word;
    if (plait_map(&map) != PLAIT_OK || plait_reduce(&reduction) != PLAIT_OK ||
        plait_stream(&stream) != PLAIT_OK) {
        fprintf(stderr, "%s\n", plait_last_error()->message);
        return 1;
    }
    printf("%d %d %d %d, sum %d, ran %u\n", out[0], out[1], out[2], out[3], sum, ran);
    return 0;
}
