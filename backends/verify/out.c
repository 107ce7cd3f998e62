/* Finds functions that read `out`, or leave it unwritten, by filling it in several ways. */
#include "module.h"

#include <string.h>

/* As signed numbers these are zero, below it and far above. */
static const unsigned char fills[] = {0x00, 0xff, 0x7e};
enum { WAYS = sizeof fills };

static replay ways[WAYS];
static report *first[WAYS];
/* One for each byte of the call's result: whether it shows the mistake. */
static list marks;

/* How many low bits of a byte the call has set, or -1 if that does not explain its values. The
 * others are padding, which bit-fields have within a byte. */
static int bits_written(size_t call, size_t at)
{
    for (int bits = 8; bits >= 0; bits--) {
        const unsigned mask = (1U << bits) - 1;
        const unsigned value = result_of(first[0], call)[at] & mask;
        bool fits = true;
        for (size_t way = 0; fits && way < WAYS; way++)
            fits = result_of(first[way], call)[at] == (value | (fills[way] & ~mask));
        if (fits)
            return bits;
    }
    return -1;
}

static size_t first_mark(void)
{
    const unsigned char *found = memchr(marks.data, 1, marks.size);
    return found != NULL ? (size_t)(found - marks.data) : marks.size;
}

static bool narrow(size_t way, const unsigned char *before, const unsigned char *now, size_t size)
{
    (void)way;
    for (size_t at = 0; at < size && at < marks.size; at++)
        marks.data[at] = (unsigned char)(marks.data[at] & (before[at] == now[at]));
    return marks.size == 0 || first_mark() < marks.size;
}

static bool passes_always(size_t call)
{
    for (size_t way = 0; way < WAYS; way++)
        if (outcome_of(first[way], call)->state != PASSED)
            return false;
    return true;
}

static bool seems_to_read(size_t call)
{
    marks.size = 0;
    if (outcome_of(first[0], call)->state != PASSED)
        return false;
    for (size_t way = 1; way < WAYS; way++)
        if (outcome_of(first[way], call)->state != PASSED)
            return outcome_of(first[way], call)->state != NOT_RUN;
    if (verify_same(first[0], first[1], call) && verify_same(first[0], first[2], call))
        return false;
    unsigned char *mark = verify_grow(&marks, call_at(call)->size);
    for (size_t at = 0; at < marks.size; at++)
        mark[at] = bits_written(call, at) < 0;
    return first_mark() < marks.size;
}

/* The real call must agree, since a replay may take another path. */
static bool seems_to_skip(size_t call)
{
    const logged *entry = call_at(call);
    const size_t step = entry->call.out_size;
    for (size_t item = 0; passes_always(call) && item < entry->size; item += step) {
        size_t at = item;
        while (at < item + step && verify.results.data[entry->offset + at] == 0 &&
               bits_written(call, at) == 0)
            at++;
        if (at < item + step)
            continue;
        marks.size = 0;
        memset(verify_grow(&marks, item + 1), 0, item);
        marks.data[item] = 1;
        return true;
    }
    return false;
}

/* Adding 0 to `out` leaves it as it was, too. */
static bool touches_out(size_t call)
{
    const logged *entry = call_at(call);
    for (size_t at = 0; at < entry->size; at++)
        if (bits_written(call, at) != 0)
            return false;
    report *made = verify_replay(&(replay){.from = call, .to = call + 1, .sealed = true});
    const bool died = outcome_of(made, call)->state == DIED;
    verify_report_free(made);
    return died;
}

static _Noreturn void blame(size_t call, bool reads)
{
    const plait_call *made = &call_at(call)->call;
    const bool one = verify.spec->combine == NULL && marks.size > 0;
    const size_t index = made->index + (one ? first_mark() / made->out_size : 0);
    if (reads)
        verify_fail(PLAIT_EFAILED, index, one ? 1 : made->count,
                    "read `out` before writing it, but what `out` holds at first differs between "
                    "backends. Set it before you use it, as in `*out = 0` ahead of `*out += x`; to "
                    "update items in place, give the same array as `in` and `out`");
    verify_fail(PLAIT_EFAILED, index, one ? 1 : made->count,
                "left `out` unwritten, but only threads keep what the caller had there. Write "
                "`out` on every path that returns 0, and without reading it first");
}

static size_t find(bool (*seems)(size_t call), size_t end)
{
    for (size_t call = 0, tried = 0; call < end && tried < MOST_SUSPECTS; call++) {
        if (!seems(call))
            continue;
        if (verify_confirm(ways, first, WAYS, call, narrow))
            return call;
        tried++;
    }
    return end;
}

void verify_check_out(void)
{
    if (verify.results.size == 0 || verify.in_place)
        return;
    const size_t calls = call_count();
    for (size_t way = 0; way < WAYS; way++) {
        ways[way] = (replay){.to = calls, .fill = fills[way]};
        first[way] = verify_replay(&ways[way]);
    }
    const size_t skips = find(seems_to_skip, calls);
    const size_t reads = find(seems_to_read, skips < calls ? skips + 1 : calls);
    if (reads < calls && reads <= skips)
        blame(reads, true);
    if (skips < calls && seems_to_skip(skips))
        blame(skips, touches_out(skips));
    for (size_t way = 0; way < WAYS; way++)
        verify_report_free(first[way]);
}
