/* What `plait status` shows: the server's jobs, workers, tasks, queues and locks. */
#include "conn.h"
#include "pool.h"
#include "scripts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct reporter {
    plait_report_fn *row;
    void *context;
    remote_conn conn;
    double now; /* on the server's clock, in milliseconds */
} reporter;

static plait_field text(const char *name, const char *value)
{
    return (plait_field){name, value != NULL ? value : "", 0};
}

static plait_field number(const char *name, long long value)
{
    return (plait_field){name, NULL, value};
}

static plait_field numeral(const char *name, const char *digits)
{
    return number(name, digits != NULL ? strtoll(digits, NULL, 10) : 0);
}

typedef char decimal_text[48];

/* Rounded to `places`, and unknown if it is negative. No locale changes the point. */
static plait_field decimal(const char *name, decimal_text room, double value, int places)
{
    long long scale = 1;
    for (int i = 0; i < places; i++)
        scale *= 10;
    room[0] = '\0';
    if (value >= 0 && value * (double)scale < 9e18) {
        const long long scaled = (long long)(value * (double)scale + 0.5);
        snprintf(room, sizeof(decimal_text), "%lld%s%.*lld", scaled / scale, places > 0 ? "." : "",
                 places, scaled % scale);
    }
    return (plait_field){name, room, PLAIT_FIELD_DECIMAL};
}

/* A number in a record, or -1 if there is none. */
static double amount(const redisReply *record, size_t i)
{
    const char *digits = remote_reply_text(record, i);
    return digits != NULL && digits[0] != '\0' ? (double)strtoll(digits, NULL, 10) : -1;
}

/* The seconds since a time on the server's clock, or -1 if that is unknown. */
static double age(const reporter *self, double then)
{
    return then < 0 ? -1 : then < self->now ? (self->now - then) / 1000 : 0;
}

#define JOB_FIELDS                                                                                 \
    "label task program caller pool done failed total elapsed recent window workers queued since"
enum {
    ID,
    LABEL,
    TASK,
    PROGRAM,
    CALLER,
    POOL,
    DONE,
    FAILED,
    TOTAL,
    ELAPSED,
    RECENT,
    WINDOW,
    WORKERS,
    QUEUED,
    SINCE
};

static void report_job(const reporter *self, const redisReply *job)
{
    if (remote_reply_text(job, TASK) == NULL)
        return;
    const double total = amount(job, TOTAL);
    const double rate =
        amount(job, WINDOW) > 0 ? 1000 * amount(job, RECENT) / amount(job, WINDOW) : 0;
    const double left = total >= 0 && rate > 0 ? (total - amount(job, DONE)) / rate : -1;
    uint64_t pool = 0;
    const bool has_pool = remote_parse_id(remote_reply_text(job, POOL), &pool) && pool != 0;
    decimal_text rooms[5];
    const plait_field fields[] = {
        text("label", remote_reply_text(job, LABEL)),
        text("caller", remote_reply_text(job, CALLER)),
        numeral("done", remote_reply_text(job, DONE)),
        numeral("failed", remote_reply_text(job, FAILED)),
        decimal("total", rooms[0], total, 0),
        decimal("rate", rooms[1], rate, rate > 0 && rate < 1 ? 5 : 1),
        decimal("seconds_left", rooms[2], left, 1),
        numeral("workers", remote_reply_text(job, WORKERS)),
        decimal("seconds", rooms[3], amount(job, ELAPSED) / 1000, 1),
        numeral("queued", remote_reply_text(job, QUEUED)),
        decimal("queued_seconds", rooms[4],
                amount(job, SINCE) < 0 ? 0 : age(self, amount(job, SINCE)), 1),
        text("program", remote_reply_text(job, PROGRAM)),
        text("task", remote_reply_text(job, TASK)),
        text("pool", has_pool ? remote_reply_text(job, POOL) : ""),
        text("id", remote_reply_text(job, ID))};
    self->row("jobs", fields, COUNT(fields), self->context);
}

static long long count_in_state(const redisReply *workers, const char *state)
{
    long long count = 0;
    for (size_t i = 0; i < remote_reply_count(workers); i++)
        count += remote_begins(remote_reply_text(remote_reply_at(workers, i), 3), state);
    return count;
}

static void report_queue(const reporter *self, const redisReply *pool)
{
    plait_bytes description = remote_reply_bytes(pool, 1);
    const char *program = remote_pool_next(&description);
    const redisReply *workers = remote_reply_at(pool, 4);
    if (remote_reply_text(pool, 5) != NULL)
        remote_host->log(PLAIT_LOG_WARNING, "the server does not tell the age of a queue: %.200s",
                         remote_reply_text(pool, 5));
    decimal_text room;
    const plait_field fields[] = {
        text("pool", remote_reply_text(pool, 0)),
        text("program", program),
        text("build", remote_pool_next(&description)),
        number("workers", (long long)remote_reply_count(workers)),
        number("queued", remote_reply_number(pool, 2)),
        number("running", remote_reply_number(pool, 3)),
        decimal("queued_seconds", room, age(self, (double)remote_reply_number(pool, 5)), 3),
        number("busy", count_in_state(workers, "busy")),
        number("idle", count_in_state(workers, "idle"))};
    self->row("queues", fields, COUNT(fields), self->context);
}

static void report_workers(const reporter *self, const redisReply *pool)
{
    const redisReply *workers = remote_reply_at(pool, 4);
    for (size_t i = 0; i < remote_reply_count(workers); i++) {
        const redisReply *worker = remote_reply_at(workers, i);
        decimal_text rooms[3];
        const plait_field fields[] = {
            text("id", remote_reply_text(worker, 0)),
            text("pool", remote_reply_text(pool, 0)),
            text("host", remote_reply_text(worker, 1)),
            numeral("pid", remote_reply_text(worker, 2)),
            text("state", remote_reply_text(worker, 3)),
            numeral("chunks", remote_reply_text(worker, 4)),
            text("label", remote_reply_text(worker, 6)),
            text("task", remote_reply_text(worker, 7)),
            decimal("item", rooms[0], amount(worker, 8), 0),
            decimal("items", rooms[1], amount(worker, 9), 0),
            decimal("seconds", rooms[2], age(self, amount(worker, 10)), 1),
            text("job", remote_reply_text(worker, 5))};
        self->row("workers", fields, COUNT(fields), self->context);
    }
}

static void report_tasks(const reporter *self, const redisReply *pool)
{
    plait_bytes description = remote_reply_bytes(pool, 1);
    (void)remote_pool_next(&description);
    (void)remote_pool_next(&description);
    for (const char *task; (task = remote_pool_next(&description)) != NULL;) {
        const plait_field fields[] = {text("pool", remote_reply_text(pool, 0)), text("task", task),
                                      text("build", remote_pool_next(&description))};
        self->row("tasks", fields, COUNT(fields), self->context);
    }
}

static void report_pools(reporter *self)
{
    static const struct {
        const char *name;
        void (*report)(const reporter *self, const redisReply *pool);
    } tables[] = {{"workers", report_workers}, {"tasks", report_tasks}, {"queues", report_queue}};
    remote_conn_send(&self->conn, REMOTE_UNTAGGED, "EVAL %s 1 %s " JOB_FIELDS, remote_status_script,
                     self->conn.config->server.root);
    redisReply *reply = remote_conn_finish(&self->conn);
    const redisReply *pools = remote_reply_at(reply, 0);
    const redisReply *jobs = remote_reply_at(reply, 1);
    self->now = (double)remote_reply_number(reply, 2);
    if (jobs != NULL)
        self->row("jobs", NULL, 0, self->context);
    for (size_t i = 0; i < remote_reply_count(jobs); i++)
        report_job(self, remote_reply_at(jobs, i));
    for (size_t table = 0; pools != NULL && table < COUNT(tables); table++) {
        self->row(tables[table].name, NULL, 0, self->context);
        for (size_t i = 0; i < remote_reply_count(pools); i++)
            tables[table].report(self, remote_reply_at(pools, i));
    }
    remote_reply_free(reply);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* The names of the locks that the server has a record of, perhaps with repeats. */
static size_t scan_locks(remote_conn *conn, char ***names)
{
    char prefix[REMOTE_KEY_MAX];
    snprintf(prefix, sizeof prefix, "%slock:", conn->config->server.root);
    char cursor[24] = "0";
    size_t count = 0;
    size_t capacity = 0;
    do {
        remote_conn_send(conn, REMOTE_UNTAGGED, "SCAN %s MATCH %s* COUNT 1000", cursor, prefix);
        redisReply *page = remote_conn_finish(conn);
        const char *next = remote_reply_text(page, 0);
        snprintf(cursor, sizeof cursor, "%s", next != NULL ? next : "0");
        const redisReply *keys = remote_reply_at(page, 1);
        for (size_t i = 0; i < remote_reply_count(keys); i++) {
            const char *key = remote_reply_text(keys, i);
            if (!remote_begins(key, prefix))
                continue;
            if (remote_grow(names, count, &capacity, sizeof **names) &&
                ((*names)[count] = strdup(key + strlen(prefix))) != NULL)
                count++;
            else
                remote_conn_fail(conn, PLAIT_ENOMEM, "out of memory for the names of its locks");
        }
        remote_reply_free(page);
    } while (strcmp(cursor, "0") != 0);
    return count;
}

static void report_lock(reporter *self, const char *name)
{
    remote_conn_send(&self->conn, REMOTE_UNTAGGED, "EVAL %s 1 %s %s", remote_owner_script,
                     self->conn.config->server.root, name);
    redisReply *reply = remote_conn_finish(&self->conn);
    const plait_field fields[] = {text("name", name), text("holder", remote_reply_text(reply, 0)),
                                  numeral("token", remote_reply_text(reply, 1)),
                                  number("waiters", remote_reply_number(reply, 2)),
                                  number("lease_ms", remote_reply_number(reply, 3))};
    if (remote_reply_bytes(reply, 0).size > 0)
        self->row("locks", fields, COUNT(fields), self->context);
    remote_reply_free(reply);
}

static void report_locks(reporter *self)
{
    char **names = NULL;
    const size_t count = scan_locks(&self->conn, &names);
    if (self->conn.code == PLAIT_OK)
        self->row("locks", NULL, 0, self->context);
    if (names == NULL)
        return;
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 == count || strcmp(names[i], names[i + 1]) != 0)
            report_lock(self, names[i]);
        free(names[i]);
    }
    free(names);
}

int remote_report(plait_report_fn *row, void *context)
{
    remote_config config;
    int code = remote_config_read(&config);
    if (code != PLAIT_OK)
        return code;
    reporter self = {.row = row, .context = context};
    remote_conn_init(&self.conn, &config, 0);
    report_pools(&self);
    report_locks(&self);
    if (self.conn.code != PLAIT_OK)
        code = remote_conn_raise(&self.conn, PLAIT_EBACKEND);
    remote_conn_free(&self.conn);
    return code;
}
