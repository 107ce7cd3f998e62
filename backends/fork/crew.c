#include "crew.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A crew that could not be set up has no array. */
static seat *seats_end(const crew *team)
{
    return team->seats != NULL ? team->seats + team->size : NULL;
}

int crew_init(crew *team, const crew_terms *terms)
{
    *team = (crew){
        .forker.context = team,
        .plan = {.parent = getpid(),
                 .bell = fork_lift_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
                 .max_items = (size_t)terms->max_items,
                 .max_memory = (size_t)terms->max_memory},
    };
    return team->plan.bell >= 0 ? PLAIT_OK
                                : fork_fail_errno(errno, "open a descriptor for workers to ring");
}

int crew_grow(crew *team, unsigned size)
{
    if (size <= team->size)
        return PLAIT_OK;
    struct pollfd *fds = realloc(team->fds, ((size_t)size + 1) * sizeof *fds);
    if (fds != NULL)
        team->fds = fds;
    seat *seats = fds != NULL ? realloc(team->seats, size * sizeof *seats) : NULL;
    if (seats == NULL)
        return fork_fail_errno(ENOMEM, "make room for workers");
    memset(seats + team->size, 0, (size - team->size) * sizeof *seats);
    team->seats = seats;
    team->size = size;
    return PLAIT_OK;
}

static void fork_workers(void *context)
{
    crew *team = context;
    for (seat *place = team->seats; place != seats_end(team); place++) {
        if (place->shared == NULL || place->child.pid != 0)
            continue;
        const pid_t pid = channel_bequeath(place->shared, true) ? fork() : -1;
        if (pid == 0)
            worker_main(&team->plan, place->shared);
        if (pid > 0)
            place->child = process_watch(pid);
        else
            place->failure = errno;
        channel_bequeath(place->shared, false);
    }
}

int crew_fork(crew *team)
{
    return forker_run(&team->forker, fork_workers);
}

void crew_kill_busy(crew *team)
{
    seat *const end = seats_end(team);
    for (seat *place = team->seats; place != end; place++)
        if (place->count > 0 && place->child.pid != 0)
            process_kill(&place->child);
    for (seat *place = team->seats; place != end; place++) {
        if (place->count > 0 && place->child.pid != 0)
            process_reap(&place->child, PLAIT_FOREVER);
        if (place->child.pid == 0)
            seat_vacate(place, false);
        place->count = 0;
    }
}

/* The forker's last errand: its end would kill the workers before they have tidied up. */
static void reap_workers(void *context)
{
    crew *team = context;
    for (seat *place = team->seats; place != seats_end(team); place++)
        seat_vacate(place,
                    place->child.pid != 0 && process_reap(&place->child, team->deadline) == 0);
}

void crew_disband(crew *team, double patience)
{
    for (seat *place = team->seats; place != seats_end(team); place++) {
        if (place->shared != NULL) {
            atomic_store(&place->shared->stop, true);
            ring_wake_other(&place->end.out);
        }
    }
    team->deadline = fork_host->now() + patience;
    forker_end(&team->forker, reap_workers);

    for (unsigned i = 0; i < team->size; i++)
        free(team->seats[i].chunks);
    free(team->seats);
    free(team->fds);
    close(team->plan.bell);
}
