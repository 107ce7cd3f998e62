/* What every file of the remote backend shares. */
#ifndef RM_MODULE_H
#define RM_MODULE_H

#include <plait/plugin.h>

#include <inttypes.h>
#include <stdbool.h>

/* Callers, workers, pools and claims are named by 64 bits, written like this in keys. */
#define RM_ID "%016" PRIx64
/* The room for such a name, for a key, and for a stream entry's id. */
enum { RM_ID_MAX = 17, RM_KEY_MAX = 192, RM_ENTRY_MAX = 48 };

extern const plait_host *rm_host;
extern const plait_lock_backend rm_lock_backend;

/* The transport. */
int rm_open(plait_session *session);
int rm_send(plait_session *session, const plait_chunk *chunk);
int rm_wait(plait_session *session);
void rm_close(plait_session *session);
void rm_notify(plait_session *session, uint64_t note);
int rm_is_worker(void);
int rm_serve(void);
int rm_report(plait_report_fn *row, void *context);

/* Fails if this process, being a worker, must not start a job on other workers. */
int rm_may_call(void);

static inline int rm_fail_memory(void)
{
    (void)rm_host->fail(PLAIT_ENOMEM, "the remote backend is out of memory");
    return PLAIT_ENOMEM;
}

static inline double rm_min(double a, double b)
{
    return a < b ? a : b;
}

/* Whole milliseconds, rounded up: at least 1, since 0 means "for ever" to the server. */
static inline long long rm_ms(double seconds)
{
    const double exact = rm_min(seconds, 1e9) * 1000;
    const long long whole = exact < 1 ? 1 : (long long)exact;
    return (double)whole < exact ? whole + 1 : whole;
}

/* poll(2) until a time on the host's clock. An interruption leaves every `revents` 0. */
void rm_poll_until(struct pollfd *fds, size_t count, double deadline);

/* A random name that is not 0. */
int rm_new_id(uint64_t *id);
bool rm_parse_id(const char *text, uint64_t *id);

/* Makes room for one more element in an array of `count`, which grows by doubling. */
bool rm_grow(void *array_pointer, size_t count, size_t *capacity, size_t size);

/* Bytes that are added at one end and taken from the other. */
typedef struct rm_queue {
    unsigned char *data;
    size_t start;
    size_t end;
    size_t capacity;
} rm_queue;

static inline size_t rm_queue_size(const rm_queue *queue)
{
    return queue->end - queue->start;
}

static inline unsigned char *rm_queue_front(const rm_queue *queue)
{
    return queue->data == NULL ? NULL : queue->data + queue->start;
}

bool rm_queue_add(rm_queue *queue, const void *bytes, size_t size);
void rm_queue_drop(rm_queue *queue, size_t size);
void rm_queue_free(rm_queue *queue);

#endif
