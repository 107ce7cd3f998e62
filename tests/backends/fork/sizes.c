/* Large messages, in awkward circumstances. */
#include "support/scripted.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/time.h>

#define MIB ((size_t)1 << 20)
#define SKIPPED 77

FORK_SUITE(sizes);

static int echo(const plait_call *call)
{
    return plait_emit(call, call->in, call->in_size);
}
PLAIT_TASK(echo);

static void ignore(int signal)
{
    (void)signal;
}

Test(sizes, every_size_arrives_whole_under_a_hail_of_signals)
{
    enum { COUNT = 60 };
    static uint32_t noise[20 * MIB / sizeof(uint32_t)];
    for (size_t i = 0; i < sizeof noise / sizeof *noise; i++)
        noise[i] = (uint32_t)(i * 2654435761U);
    plait_bytes items[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        items[i] = (plait_bytes){(char *)noise + i, (((size_t)1 << (i % 23)) - 1) * (1 + i / 23)};
    items[COUNT - 1].size = 19 * MIB;

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    for (int warm = 0; warm < 2; warm++) {
        test_push("fork.warm=%d", warm);
        plait_bytes results[COUNT];
        const int code = plait_map(
            &(plait_job){.fn = echo, .count = COUNT, .in_bytes = items, .out_bytes = results});
        plait_pop();
        if (code != PLAIT_OK || warm == 1)
            setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
        assert_ok(code);
        size_t same = 0;
        for (size_t i = 0; i < COUNT; i++)
            same += results[i].size == items[i].size &&
                    (items[i].size == 0 || !memcmp(results[i].data, items[i].data, items[i].size));
        plait_bytes_free(results, COUNT);
        board->events += same;
    }
    cr_assert_eq(board->events, 2 * COUNT);
}

static int fill(const plait_call *call)
{
    memset(call->out, (int)call->index, call->out_size);
    return 0;
}

static bool map_without_room_for_files(void)
{
    /* First, since the backend's own file may lie under /tmp. */
    if (!scripted_passes(1))
        return false;
    if ((unshare(CLONE_NEWNS) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("none", "/dev/shm", "tmpfs", MS_RDONLY, "size=4k") != 0 ||
        mount("none", "/tmp", "tmpfs", MS_RDONLY, "size=4k") != 0)
        _exit(SKIPPED);

    unsigned char *out = malloc(256 * MIB);
    bool right =
        plait_map(&(plait_job){.fn = fill, .count = 256, .out = out, .out_size = MIB}) == PLAIT_OK;
    for (size_t i = 0; right && i < 256; i++)
        right = out[i * MIB] == i && memcmp(out + i * MIB, out + i * MIB + 1, MIB - 1) == 0;
    free(out);
    return right;
}

Test(sizes, results_need_no_room_in_any_file_system)
{
    const int status = wait_status(host_start(map_without_room_for_files));
    if (status == W_EXITCODE(SKIPPED, 0))
        cr_skip_test("no mount namespace can be made here");
    cr_assert_eq(status, 0);
}

static int emit_without_end(const plait_call *call)
{
    static char bytes[12 * MIB];
    return plait_emit(call, bytes, sizeof bytes);
}

static int feed_forever(plait_feed *feed, void *context)
{
    (void)context;
    feed->data = "x";
    feed->size = 1;
    return PLAIT_OK;
}

static int cancel_at_third(const plait_result *result, void *token)
{
    if (result->index == 2)
        plait_cancel_trigger(token);
    return 0;
}

Test(sizes, a_cancel_stops_workers_in_the_middle_of_writing)
{
    plait_cancel *token = NULL;
    assert_ok(plait_cancel_new(&token));
    signal(SIGPIPE, SIG_DFL);
    assert_code(plait_stream(&(plait_job){.fn = emit_without_end,
                                          .source = feed_forever,
                                          .sink = cancel_at_third,
                                          .window = 8,
                                          .context = token,
                                          .cancel = token}),
                PLAIT_ECANCELLED);
    cr_assert_not(has_children());
    plait_cancel_free(token);
}

static int emit_huge(const plait_call *call)
{
    const size_t size = *(const size_t *)call->arg;
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return plait_fail(call, "no address space");
    madvise(bytes, size, MADV_HUGEPAGE);
    for (size_t at = 0; at < size; at += 64 * MIB)
        bytes[at] = (char)(at / (64 * MIB) + 1);
    return plait_emit(call, bytes, size);
}

Test(sizes, a_result_may_pass_4_gib)
{
    if (getenv("TEST_HUGE") == NULL)
        cr_skip_test("it needs 16 GiB of memory; set TEST_HUGE=1 to run it");
    const size_t size = 4096 * MIB + 1;
    plait_bytes result;
    assert_ok(
        plait_map(&(plait_job){.fn = emit_huge, .count = 1, .arg = &size, .out_bytes = &result}));
    cr_assert_eq(result.size, size);
    for (size_t at = 0; at < size; at += 64 * MIB)
        cr_assert_eq(((const char *)result.data)[at], (char)(at / (64 * MIB) + 1));
    plait_bytes_free(&result, 1);
}
