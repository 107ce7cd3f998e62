/* What every file of the remote backend shares. */
#ifndef REMOTE_MODULE_H
#define REMOTE_MODULE_H

#include "common/buffer.h"
#include "common/clock.h"
#include "common/errors.h"
#include "common/fd.h"
#include "common/hash.h"

#include <plait/plugin.h>

#include <inttypes.h>
#include <stdbool.h>

/* Callers, workers, pools and claims are named by 64 bits, written like this in keys. */
#define REMOTE_ID "%016" PRIx64
/* A job is named by its caller and its session. */
#define REMOTE_JOB REMOTE_ID ":%" PRIx64
/* The room for a name of 64 bits, for a key, and for a stream entry's id. */
enum { REMOTE_ID_MAX = 17, REMOTE_KEY_MAX = 192, REMOTE_ENTRY_MAX = 48 };
/* The room for as much of a label as the server keeps. */
enum { REMOTE_LABEL_MAX = 256 };

extern const plait_host *remote_host;
extern const plait_lock_backend remote_lock_backend;

/* The transport. */
int remote_open(plait_session *session);
int remote_send(plait_session *session, const plait_chunk *chunk);
int remote_wait(plait_session *session);
void remote_close(plait_session *session);
void remote_notify(plait_session *session, uint64_t note);
int remote_is_worker(void);
int remote_serve(void);
int remote_report(plait_report_fn *row, void *context);

/* Fails if this process, being a worker, must not start a job on other workers. */
int remote_may_call(void);

static inline int remote_fail_memory(void)
{
    (void)remote_host->fail(PLAIT_ENOMEM, "the remote backend is out of memory");
    return PLAIT_ENOMEM;
}

/* Whole milliseconds, rounded up: at least 1, since 0 means "for ever" to the server. */
static inline long long remote_ms(double seconds)
{
    const double exact = pl_sooner(seconds, PL_LONGEST_WAIT) * 1000;
    const long long whole = exact < 1 ? 1 : (long long)exact;
    return (double)whole < exact ? whole + 1 : whole;
}

/* poll(2) until a time on the host's clock. An interruption leaves every `revents` 0. */
void remote_poll_until(struct pollfd *fds, size_t count, double deadline);

/* A random name that is not 0. */
static inline uint64_t remote_new_id(void)
{
    return pl_random() | 1;
}

/* How many bytes of a label, which may be NULL, fit in that room without a character being cut. */
size_t remote_label_size(const char *label);

bool remote_parse_id(const char *text, uint64_t *id);

/* Makes room for one more element in an array of `count`, which grows by doubling. */
bool remote_grow(void *array_pointer, size_t count, size_t *capacity, size_t size);

/* Bytes that are added at one end and taken from the other. */
typedef struct remote_queue {
    pl_buffer bytes;
    size_t start;
} remote_queue;

static inline size_t remote_queue_size(const remote_queue *queue)
{
    return queue->bytes.size - queue->start;
}

static inline unsigned char *remote_queue_front(const remote_queue *queue)
{
    return queue->bytes.data == NULL ? NULL : (unsigned char *)queue->bytes.data + queue->start;
}

bool remote_queue_add(remote_queue *queue, const void *bytes, size_t size);
void remote_queue_drop(remote_queue *queue, size_t size);
void remote_queue_free(remote_queue *queue);

#endif
