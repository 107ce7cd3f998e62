/* plait lock --status and --break. */
#include "lock.h"

#include <plait/plugin.h>

#include <string.h>

#define OWNER_ROOM 1024U

typedef struct finding {
    const char *state; /* NULL after an error */
    char detail[OWNER_ROOM];
    pl_buffer holders; /* each with its NUL */
    bool shared;
} finding;

typedef void inspect_fn(plait_lock *lock, const lock_request *request, finding *found);

static void note_holder(const char *who, int shared, void *context)
{
    finding *found = context;
    if (found->holders.size == 0)
        snprintf(found->detail, sizeof found->detail, "%s", who);
    pl_buffer_add(&found->holders, who, strlen(who) + 1);
    found->shared = shared;
}

/* The first for NULL, and NULL after the last. */
static const char *next_holder(const finding *found, const char *who)
{
    const char *first = found->holders.data;
    const size_t at = who != NULL ? (size_t)(who - first) + strlen(who) + 1 : 0;
    return at < found->holders.size ? first + at : NULL;
}

static void look(plait_lock *lock, const lock_request *request, finding *found)
{
    (void)request;
    if (plait_lock_holders(lock, note_holder, found) == PLAIT_OK)
        found->state = found->detail[0] != '\0' ? "held" : "free";
}

static void force(plait_lock *lock, const lock_request *request, finding *found)
{
    look(lock, request, found);
    const bool was_free = found->state != NULL && found->detail[0] == '\0';
    const int code = plait_lock_break(lock);
    found->state = code != PLAIT_OK ? NULL : was_free ? "free" : "broken";
    /* The file of a host lock is no cluster lock, and that is no fault when both are tried. */
    if (code == PLAIT_EINVAL && was_free && !request->reach_given)
        found->state = "free";
}

static void note_files(const plait_plugin_info *info, void *uses_files)
{
    const plait_lock_backend *lock = info->plugin->lock;
    *(bool *)uses_files = lock != NULL && (lock->flags & PLAIT_LOCK_FILES);
}

/* A bare name needs a setting that most people who only use host locks do not have. */
static bool lacks_cluster_dir(const char *name)
{
    plait_value value;
    bool uses_files = false;
    return strchr(name, '/') == NULL && plait_setting_get("lock.cluster_dir", &value) == PLAIT_OK &&
           value.text[0] == '\0' && plait_setting_get("lock.cluster", &value) == PLAIT_OK &&
           plait_plugins_list(value.text, note_files, &uses_files) == PLAIT_OK && uses_files;
}

static void print_line(const char *reach, const finding *found, const char *who)
{
    printf("%s: %s", reach, found->state);
    if (who != NULL) {
        fputs(strcmp(found->state, "held") == 0 ? " by " : "; it was held by ", stdout);
        cli_print_text(stdout, who);
    }
    fputs(found->shared ? " (shared)\n" : "\n", stdout);
}

static void print_lines(const char *reach, const finding *found)
{
    const char *who = next_holder(found, NULL);
    do
        print_line(reach, found, who);
    while (who != NULL && (who = next_holder(found, who)) != NULL);
}

static int each_reach(const lock_request *request, inspect_fn *inspect)
{
    static const char *const names[] = {
        [PLAIT_REACH_HOST] = "host", [PLAIT_REACH_CLUSTER] = "cluster"};
    pl_json json = {0};
    pl_json_open(&json, NULL, '{');
    pl_json_string(&json, "name", request->name);
    const plait_reach last = request->reach_given ? request->reach : PLAIT_REACH_CLUSTER;
    int status = CLI_OK;
    for (plait_reach reach = request->reach; reach <= last; reach++) {
        finding found = {0};
        plait_lock *lock = NULL;
        const int code = lock_open(&lock, request, reach);
        if (code == PLAIT_OK)
            inspect(lock, request, &found);
        else if (code == PLAIT_ECONFIG && reach == PLAIT_REACH_CLUSTER && !request->reach_given &&
                 lacks_cluster_dir(request->name))
            found.state = "unconfigured";
        if (found.state == NULL)
            status = cli_fail("%s: %s", names[reach], plait_last_error()->message);
        else if (found.holders.failed)
            status = cli_fail("%s: out of memory for the holders", names[reach]);
        else if (!request->json)
            print_lines(names[reach], &found);
        plait_lock_close(lock);
        pl_json_open(&json, names[reach], '{');
        pl_json_string(&json, "state", found.state != NULL ? found.state : "unknown");
        pl_json_string(&json, "owner", found.detail[0] != '\0' ? found.detail : NULL);
        if (found.shared) {
            pl_json_open(&json, "holders", '[');
            for (const char *who = NULL; (who = next_holder(&found, who)) != NULL;)
                pl_json_string(&json, NULL, who);
            pl_json_close(&json, ']');
        }
        pl_json_close(&json, '}');
        pl_buffer_free(&found.holders);
    }
    pl_json_close(&json, '}');
    if (request->json && cli_print_document(&json) != CLI_OK)
        status = CLI_FAILED;
    pl_buffer_free(&json.text);
    return status;
}

int lock_status(const lock_request *request)
{
    return each_reach(request, look);
}

int lock_break(const lock_request *request)
{
    return each_reach(request, force);
}
