/* What `plait status` shows: the server's workers, tasks, queues and locks. */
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

static void report_queue(const reporter *self, const redisReply *pool)
{
    plait_bytes description = remote_reply_bytes(pool, 1);
    const char *program = remote_pool_next(&description);
    const plait_field fields[] = {
        text("pool", remote_reply_text(pool, 0)),
        text("program", program),
        text("build", remote_pool_next(&description)),
        number("workers", (long long)remote_reply_count(remote_reply_at(pool, 4))),
        number("queued", remote_reply_number(pool, 2)),
        number("running", remote_reply_number(pool, 3))};
    self->row("queues", fields, COUNT(fields), self->context);
}

static void report_workers(const reporter *self, const redisReply *pool)
{
    const redisReply *workers = remote_reply_at(pool, 4);
    for (size_t i = 0; i < remote_reply_count(workers); i++) {
        const redisReply *worker = remote_reply_at(workers, i);
        const plait_field fields[] = {text("id", remote_reply_text(worker, 0)),
                                      text("pool", remote_reply_text(pool, 0)),
                                      text("host", remote_reply_text(worker, 1)),
                                      numeral("pid", remote_reply_text(worker, 2)),
                                      text("state", remote_reply_text(worker, 3)),
                                      numeral("chunks", remote_reply_text(worker, 4))};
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
    remote_conn_send(&self->conn, REMOTE_UNTAGGED, "EVAL %s 1 %s", remote_status_script,
                     self->conn.config->server.root);
    redisReply *pools = remote_conn_finish(&self->conn);
    for (size_t table = 0; pools != NULL && table < COUNT(tables); table++) {
        self->row(tables[table].name, NULL, 0, self->context);
        for (size_t i = 0; i < remote_reply_count(pools); i++)
            tables[table].report(self, remote_reply_at(pools, i));
    }
    remote_reply_free(pools);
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
