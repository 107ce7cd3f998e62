/* Runs real jobs on a transport that damages one message as the input says. The first bytes choose
 * the job and the message; each pair after them is a place, and bits to flip there. */
#include "support/loopback.h"

#include <stdlib.h>

#define ITEMS 5U

static plait_bytes damage;
static unsigned skipped;

static void flip(char *message, size_t *size)
{
    if (skipped-- != 0)
        return;
    const unsigned char *pairs = damage.data;
    for (size_t i = 0; i + 1 < damage.size; i += 2)
        ((unsigned char *)message)[pairs[i] % *size] ^= pairs[i + 1];
    if (damage.size % 2 == 1)
        *size = pairs[damage.size - 1] % *size;
}

/* Damage can make a sound message that asks for endless items or retries. */
static unsigned looks;

static int has_had_enough(void)
{
    return ++looks > 100;
}

static int item(const plait_call *call)
{
    if (call->in_size * call->count > 0)
        (void)((const volatile char *)call->in)[call->in_size * call->count - 1];
    if (call->out != NULL)
        ((char *)call->out)[call->out_size - 1] = 1;
    else
        plait_emit(call, "result", call->index % 7);
    return call->index == 3 ? plait_fail(call, "no") : 0;
}
PLAIT_TASK(item);

/* Lets a damaged size be refused for lack of memory, as it is without a sanitizer. */
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1:max_allocation_size_mb=64";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static int registered;
    if (!registered++ && plait_plugin_register(loopback_init) != PLAIT_OK)
        abort();
    if (size < 2)
        return 0;
    damage = (plait_bytes){data + 2, size - 2};
    skipped = data[1] / 3 % 3;
    looks = 0;
    loopback = (loopback_hooks){.cancels = has_had_enough,
                                .job = data[1] % 3 == 0 ? flip : NULL,
                                .chunk = data[1] % 3 == 1 ? flip : NULL,
                                .reply = data[1] % 3 == 2 ? flip : NULL};
    uint64_t values[ITEMS] = {0};
    const plait_bytes texts[ITEMS] = {{"a", 1}, {NULL, 0}, {"three", 5}};
    plait_bytes results[ITEMS];
    int status[ITEMS];
    plait_job job = {.fn = item, .count = ITEMS, .status = status, .keep_going = 1, .label = "x"};
    if (data[0] % 3 == 0) {
        job.in_bytes = texts;
        job.out_bytes = results;
    } else {
        job.in = job.out = values;
        job.in_size = job.out_size = sizeof *values;
        job.batch = data[0] / 3 % 3;
        job.combine = data[0] % 3 == 2 ? item : NULL;
    }
    PLAIT_SCOPE("backend=loopback workers=1");
    const int code = job.combine != NULL ? plait_reduce(&job) : plait_map(&job);
    if (code != plait_last_error()->code)
        abort();
    plait_error_trace(plait_last_error());
    plait_bytes_free(job.out_bytes, ITEMS);
    return 0;
}
