/* What a worker makes of messages, whole or damaged. */
#include "support/items.h"
#include "support/loopback.h"

TestSuite(wire, .init = loopback_setup);

static size_t kept;
static bool was_cut;

static void cut(char *message, size_t *size)
{
    (void)message;
    was_cut = was_cut || kept < *size;
    *size = kept < *size ? kept : *size;
}

Test(wire, a_message_that_is_cut_anywhere_is_refused)
{
    const plait_job job = triple_job(1);
    const loopback_hooks hooks[] = {{.job = cut}, {.chunk = cut}, {.reply = cut}};
    for (size_t i = 0; i < 3; i++) {
        loopback = hooks[i];
        for (kept = 0, was_cut = true; was_cut; kept++) {
            was_cut = false;
            const int code = plait_map(&job);
            cr_assert_eq(code, was_cut ? PLAIT_EBACKEND : PLAIT_OK, "hook %zu at %zu", i, kept);
        }
        cr_assert_gt(kept, 40);
    }
}

static void next_version(char *message, size_t *size)
{
    (void)size;
    uint32_t tag;
    memcpy(&tag, message, sizeof tag);
    tag++;
    memcpy(message, &tag, sizeof tag);
}

Test(wire, another_version_is_refused_by_name)
{
    const plait_job job = triple_job(1);
    loopback.job = next_version;
    assert_code(plait_map(&job), PLAIT_EBACKEND);
    assert_message("has version 2, but this library speaks version 1");
}

static const char *damaged;

/* Changes the first letter of the field that follows the text `damaged`. */
static void damage_field(char *message, size_t *size)
{
    char *text = memmem(message, *size, damaged, strlen(damaged) + 1);
    text[strlen(damaged) + 1 + sizeof(uint64_t)] = 'X';
}

Test(wire, another_build_is_refused_unless_it_is_allowed)
{
    const plait_job job = triple_job(3);
    loopback.job = damage_field;
    damaged = "items.c";
    assert_code(plait_map(&job), PLAIT_EBACKEND);
    assert_message("task \"triple\" is from build X");
    assert_message("but the worker runs build ");
    PLAIT_SCOPE("any_build=true");
    assert_ok(plait_map(&job));
    assert_tripled(&job);
}

static int check_alignment(const plait_call *call)
{
    return ((uintptr_t)call->in | (uintptr_t)call->out) % 32 != 0;
}
PLAIT_TASK(check_alignment);

Test(wire, items_are_aligned_for_their_size_whatever_the_message_is)
{
    static _Alignas(32) char in[100][32];
    static _Alignas(32) char out[100][32];
    assert_ok(plait_map(&(plait_job){
        .fn = check_alignment, .count = 100, .in = in, .in_size = 32, .out = out, .out_size = 32}));
}

#if defined(__x86_64__)
static void trap_everything(char *message, size_t *size)
{
    (void)size;
    enum { FLOAT_MODE_AT = 60 };
    memset(message + FLOAT_MODE_AT, 0, sizeof(uint32_t));
}

Test(wire, a_floating_point_mode_cannot_make_the_library_trap)
{
    const plait_job job = triple_job(100);
    loopback.job = trap_everything;
    assert_ok(plait_map(&job));
    assert_tripled(&job);
}
#endif
