/* A worker runs items in the caller's floating-point mode, whichever processor the caller has. */
#include "worker/float.h"
#include "worker/wire.h"

#include <plait.h>
#include <plait/plugin.h>

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct mode {
    int rounding;
    bool flushes;
    uint32_t x86; /* as each processor's caller sends it */
    uint32_t arm;
} mode;

static const mode modes[] = {
    {FE_TONEAREST, false, 0x037f1f80, 0},         {FE_UPWARD, false, 0x0b7f5f80, 0x00400000},
    {FE_DOWNWARD, false, 0x077f3f80, 0x00800000}, {FE_TOWARDZERO, false, 0x0f7f7f80, 0x00c00000},
    {FE_TONEAREST, true, 0x037f9fc0, 0x01000000},
};

static const plait_transport_host *host;
static uint32_t sent;    /* by this caller */
static uint32_t arrives; /* in its place */
static plait_loaded *loaded;
static plait_worker worker = {.size = sizeof worker};

static int open_session(plait_session *session)
{
    char *message = memcpy(malloc(session->job.size), session->job.data, session->job.size);
    memcpy(&sent, message + offsetof(pl_wire_job, float_mode), sizeof sent);
    memcpy(message + offsetof(pl_wire_job, float_mode), &arrives, sizeof arrives);
    const int code =
        host->job_load(&loaded, (plait_bytes){message, session->job.size}, session->arg);
    free(message);
    return code;
}

/* The items have no input, so a chunk is its head. */
static int send_chunk(plait_session *session, const plait_chunk *chunk)
{
    plait_bytes reply;
    const int code = host->run(loaded, &worker, chunk->head, &reply);
    return code != PLAIT_OK ? code : host->deliver(session, 0, reply);
}

static int wait_for_nothing(plait_session *session)
{
    (void)session;
    return PLAIT_OK;
}

static void close_session(plait_session *session)
{
    (void)session;
    host->job_free(loaded);
}

static const plait_plugin *init(const plait_host *given)
{
    static const plait_transport transport = {.size = sizeof transport,
                                              .open = open_session,
                                              .send = send_chunk,
                                              .wait = wait_for_nothing,
                                              .close = close_session};
    static const plait_plugin plugin = {
        .size = sizeof plugin, .name = "foreign", .transport = &transport};
    host = given->transport;
    if (posix_memalign(&worker.desk, 64, host->desk_size) != 0)
        return NULL;
    memset(worker.desk, 0, host->desk_size);
    return &plugin;
}

static int observe_mode(const plait_call *call)
{
    volatile double zero = 0;
    volatile double least = DBL_MIN;
    volatile double half = least / 2;
    volatile long double one = 1;
    *(mode *)call->out = (mode){.rounding = fegetround(), .flushes = half == 0};
    /* Nothing traps, and a long double keeps its bits. */
    return isinf(1 / zero) && one + LDBL_EPSILON > one ? 0 : 1;
}
PLAIT_TASK(observe_mode);

static int failures;

static void expect(bool holds, const char *what, uint32_t word)
{
    if (!holds)
        fprintf(stderr, "%08x: %s; %s\n", (unsigned)word, what, plait_last_error()->message);
    failures += !holds;
}

static void expect_in_worker(uint32_t word, const mode *wanted)
{
    mode seen = {0};
    arrives = word;
    const int code = plait_map(
        &(plait_job){.fn = observe_mode, .count = 1, .out = &seen, .out_size = sizeof seen});
    expect(code == PLAIT_OK, "the map failed", word);
    expect(seen.rounding == wanted->rounding, "the item rounds otherwise", word);
    expect(seen.flushes == wanted->flushes, "the item flushes otherwise", word);
}

int main(void)
{
#if !defined(__x86_64__) && !defined(__aarch64__)
    return 77;
#endif
    expect(plait_plugin_register(init) == PLAIT_OK, "no transport", 0);
    PLAIT_SCOPE("backend=foreign");
    for (const mode *at = modes; at < modes + sizeof modes / sizeof *modes; at++) {
        expect(pl_float_as_x86(at->arm) == at->x86, "is something else on x86", at->arm);
        expect(pl_float_as_arm(at->x86) == at->arm, "is something else on ARM", at->x86);
        expect_in_worker(at->x86, at);
        expect_in_worker(at->arm, at);

        /* Workers of release 1 load the word as it comes. */
        fesetround(at->rounding);
        expect_in_worker(at->x86, at);
        fesetround(FE_TONEAREST);
        expect(at->flushes || sent == (pl_float_as_ours(at->x86)), "was sent", sent);
    }
    /* Traps on invalid operations, division by zero and overflow. */
    static const uint32_t traps[][2] = {
        {0x037e1f00, 0x100}, {0x037b1d80, 0x200}, {0x03771b80, 0x400}};
    for (size_t i = 0; i < sizeof traps / sizeof *traps; i++)
        expect(pl_float_as_arm(traps[i][0]) == traps[i][1] &&
                   pl_float_as_x86(traps[i][1]) == traps[i][0],
               "traps otherwise", traps[i][0]);
    return failures != 0;
}
