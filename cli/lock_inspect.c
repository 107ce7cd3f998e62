/* plait lock --status and --break. */
#include "lock.h"

#include <string.h>

#define OWNER_ROOM 1024U

typedef struct finding {
    const char *state; /* NULL after an error */
    char detail[OWNER_ROOM];
} finding;

typedef void inspect_fn(plait_lock *lock, const lock_request *request, finding *found);

static void look(plait_lock *lock, const lock_request *request, finding *found)
{
    (void)request;
    if (plait_lock_owner(lock, found->detail, sizeof found->detail) == PLAIT_OK)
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

/* A bare name needs a setting that most people who only use host locks do not have. */
static bool has_no_place(const lock_request *request, plait_reach reach, int code)
{
    return code == PLAIT_ECONFIG && reach == PLAIT_REACH_CLUSTER && !request->reach_given &&
           strstr(plait_last_error()->message, "set lock.cluster_dir") != NULL;
}

static void print_line(const char *reach, const finding *found)
{
    printf("%s: %s", reach, found->state);
    if (found->detail[0] != '\0')
        fputs(strcmp(found->state, "held") == 0 ? " by " : "; it was held by ", stdout);
    cli_print_text(stdout, found->detail);
    fputc('\n', stdout);
}

static void print_member(const char *reach, const finding *found)
{
    printf(", \"%s\": {\"state\": \"%s\", \"owner\": ", reach,
           found->state != NULL ? found->state : "unknown");
    cli_print_json(stdout, found->detail[0] != '\0' ? found->detail : NULL);
    fputc('}', stdout);
}

static int each_reach(const lock_request *request, inspect_fn *inspect)
{
    static const char *const names[] = {
        [PLAIT_REACH_HOST] = "host", [PLAIT_REACH_CLUSTER] = "cluster"};
    finding findings[PLAIT_REACH_CLUSTER + 1] = {0};
    const plait_reach last = request->reach_given ? request->reach : PLAIT_REACH_CLUSTER;
    int status = CLI_OK;
    for (plait_reach reach = request->reach; reach <= last; reach++) {
        finding *found = &findings[reach];
        plait_lock *lock = NULL;
        const int code = plait_lock_open(&lock, request->name, reach);
        if (code == PLAIT_OK)
            inspect(lock, request, found);
        else if (has_no_place(request, reach, code))
            found->state = "unconfigured";
        if (found->state == NULL)
            status = cli_fail("%s: %s", names[reach], plait_last_error()->message);
        else if (!request->json)
            print_line(names[reach], found);
        plait_lock_close(lock);
    }
    if (request->json) {
        fputs("{\"name\": ", stdout);
        cli_print_json(stdout, request->name);
        for (plait_reach reach = request->reach; reach <= last; reach++)
            print_member(names[reach], &findings[reach]);
        fputs("}\n", stdout);
    }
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
