/* What observers are told. Include <plait/plugin.h>. */
#ifndef PLAIT_PLUGIN_OBSERVER_H
#define PLAIT_PLUGIN_OBSERVER_H

#include <plait/base.h>

PLAIT_BEGIN_DECLS

/* Ignore the kinds that you do not know. */
typedef enum plait_event_kind {
    PLAIT_EVENT_JOB_BEGIN, /* `count` items (0 in a stream), on `worker` workers */
    PLAIT_EVENT_JOB_END,   /* the same, and how it ended in `code` */
    PLAIT_EVENT_CHUNK,     /* `worker` ran `count` items from `index` */
    PLAIT_EVENT_STEAL,     /* `worker` took `count` items from `index` off another */
    PLAIT_EVENT_RETRY,     /* `count` items from `index` will run again, after `code` */
    PLAIT_EVENT_LOCK_WAIT  /* a wait for the lock `label` ended with `code` */
} plait_event_kind;

/* Valid during the callback. Events of a transport's chunks are told in the caller's process; a
 * lock wait is told in the process that waited. */
typedef struct plait_event {
    plait_event_kind kind;
    int code;
    uint64_t job; /* a number for the job, unique in its process; 0 for none */
    double start; /* on host->now's clock */
    double end;
    const char *backend;
    const char *label; /* may be NULL */
    size_t index;
    size_t count;
    unsigned worker;
} plait_event;

PLAIT_END_DECLS

#endif
