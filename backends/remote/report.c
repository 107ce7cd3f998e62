/* What `plait status` shows: the server's workers, tasks, queues and locks. */
#include "conn.h"
#include "lock_scripts.h"
#include "pool.h"
#include "scripts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct reporter {
    plait_report_fn *row;
    void *context;
    rm_conn conn;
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
    plait_bytes description = rm_reply_bytes(pool, 1);
    const char *program = rm_pool_next(&description);
    const plait_field fields[] = {
        text("pool", rm_reply_text(pool, 0)),
        text("program", program),
        text("build", rm_pool_next(&description)),
        number("workers", (long long)rm_reply_count(rm_reply_at(pool, 4))),
        number("queued", rm_reply_number(pool, 2)),
        number("running", rm_reply_number(pool, 3))};
    self->row("queues", fields, COUNT(fields), self->context);
}

static void report_workers(const reporter *self, const redisReply *pool)
{
    const redisReply *workers = rm_reply_at(pool, 4);
    for (size_t i = 0; i < rm_reply_count(workers); i++) {
        const redisReply *worker = rm_reply_at(workers, i);
        const plait_field fields[] = {
            text("id", rm_reply_text(worker, 0)),    text("pool", rm_reply_text(pool, 0)),
            text("host", rm_reply_text(worker, 1)),  numeral("pid", rm_reply_text(worker, 2)),
            text("state", rm_reply_text(worker, 3)), numeral("chunks", rm_reply_text(worker, 4))};
        self->row("workers", fields, COUNT(fields), self->context);
    }
}

static void report_tasks(const reporter *self, const redisReply *pool)
{
    plait_bytes description = rm_reply_bytes(pool, 1);
    (void)rm_pool_next(&description);
    (void)rm_pool_next(&description);
    for (const char *task; (task = rm_pool_next(&description)) != NULL;) {
        const plait_field fields[] = {text("pool", rm_reply_text(pool, 0)), text("task", task),
                                      text("build", rm_pool_next(&description))};
        self->row("tasks", fields, COUNT(fields), self->context);
    }
}

static void report_pools(reporter *self)
{
    static const struct {
        const char *name;
        void (*report)(const reporter *self, const redisReply *pool);
    } tables[] = {{"workers", report_workers}, {"tasks", report_tasks}, {"queues", report_queue}};
    rm_conn_send(&self->conn, RM_UNTAGGED, "EVAL %s 1 %s", rm_status_script,
                 self->conn.config->server.root);
    redisReply *pools = rm_conn_finish(&self->conn);
    for (size_t table = 0; pools != NULL && table < COUNT(tables); table++) {
        self->row(tables[table].name, NULL, 0, self->context);
        for (size_t i = 0; i < rm_reply_count(pools); i++)
            tables[table].report(self, rm_reply_at(pools, i));
    }
    rm_reply_free(pools);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* The names of the locks that the server has a record of, perhaps with repeats. */
static size_t scan_locks(rm_conn *conn, char ***names)
{
    char prefix[RM_KEY_MAX];
    snprintf(prefix, sizeof prefix, "%slock:", conn->config->server.root);
    char cursor[24] = "0";
    size_t count = 0;
    size_t capacity = 0;
    do {
        rm_conn_send(conn, RM_UNTAGGED, "SCAN %s MATCH %s* COUNT 1000", cursor, prefix);
        redisReply *page = rm_conn_finish(conn);
        const char *next = rm_reply_text(page, 0);
        snprintf(cursor, sizeof cursor, "%s", next != NULL ? next : "0");
        const redisReply *keys = rm_reply_at(page, 1);
        for (size_t i = 0; i < rm_reply_count(keys); i++) {
            const char *key = rm_reply_text(keys, i);
            if (!rm_begins(key, prefix))
                continue;
            if (rm_grow(names, count, &capacity, sizeof **names) &&
                ((*names)[count] = strdup(key + strlen(prefix))) != NULL)
                count++;
            else
                rm_conn_fail(conn, PLAIT_ENOMEM, "out of memory for the names of its locks");
        }
        rm_reply_free(page);
    } while (strcmp(cursor, "0") != 0);
    return count;
}

static void report_lock(reporter *self, const char *name)
{
    rm_conn_send(&self->conn, RM_UNTAGGED, "EVAL %s 1 %s %s", rm_owner_script,
                 self->conn.config->server.root, name);
    redisReply *reply = rm_conn_finish(&self->conn);
    const plait_field fields[] = {text("name", name), text("holder", rm_reply_text(reply, 0)),
                                  numeral("token", rm_reply_text(reply, 1)),
                                  number("waiters", rm_reply_number(reply, 2)),
                                  number("lease_ms", rm_reply_number(reply, 3))};
    if (rm_reply_bytes(reply, 0).size > 0)
        self->row("locks", fields, COUNT(fields), self->context);
    rm_reply_free(reply);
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

int rm_report(plait_report_fn *row, void *context)
{
    rm_config config;
    int code = rm_config_read(&config);
    if (code != PLAIT_OK)
        return code;
    reporter self = {.row = row, .context = context};
    rm_conn_init(&self.conn, &config, 0);
    report_pools(&self);
    report_locks(&self);
    if (self.conn.code != PLAIT_OK)
        code = rm_conn_raise(&self.conn, PLAIT_EBACKEND);
    rm_conn_free(&self.conn);
    return code;
}
