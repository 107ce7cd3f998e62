/* Groups of workers, and those that wait between jobs. */
#ifndef PL_WARM_H
#define PL_WARM_H

#include "keeper/forker.h"

#include <plait/plugin.h>

typedef struct pl_group pl_group;

/* How a group serves a session. The first four mean what a transport's do. */
typedef struct pl_group_kind {
    int (*send)(plait_session *session, const plait_chunk *chunk);
    int (*wait)(plait_session *session);
    void (*notify)(plait_session *session, uint64_t note);
    void (*close)(plait_session *session);
    /* Has the workers end within `patience` seconds, ends the forker, and frees the group. */
    void (*dismiss)(pl_group *group, double patience);
    /* Optional, on the forker's thread at any time. Returns the seconds until it is due again. */
    double (*tick)(pl_group *group);
} pl_group_kind;

/* The workers that serve one job at a time, on this machine or on others. It comes first in a
 * larger struct, and is the session's `state`. */
struct pl_group {
    const pl_group_kind *kind;
    pl_forker forker;
    uint64_t key;   /* of all that must be the same for it to suit another job */
    uint64_t epoch; /* of the tasks that its forks have; 0 if it has no forks */
    double idle;    /* negative if it is not kept */
    pid_t owner;
    double parked_at;
    pl_group *next;
};

/* The key of a group whose workers take on this process's surroundings as they are now. It covers
 * `keeping`, and whatever `seed` stands for. */
uint64_t pl_group_key(uint64_t seed, const plait_session *session, const plait_keeping *keeping);

void pl_group_init(pl_group *group, const pl_group_kind *kind, const plait_keeping *keeping,
                   uint64_t key, uint64_t epoch);

/* An idle group with that key and epoch, or NULL. */
pl_group *pl_warm_take(uint64_t key, uint64_t epoch);
/* Gives back a group that has no busy worker. It is dismissed if it is not to be kept. */
void pl_warm_park(pl_group *group);

#endif
