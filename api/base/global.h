/* The process-wide mutexes. A fork waits for all of them, so a child finds what they guard whole.
 */
#ifndef PL_GLOBAL_H
#define PL_GLOBAL_H

/* Take them in this order only, and run no user's callback under one. */
typedef enum pl_global {
    PL_GLOBAL_LOADER,
    PL_GLOBAL_SETTINGS,
    PL_GLOBAL_LOCKS,
    PL_GLOBAL_STORE,
    PL_GLOBAL_WAITS, /* the wait-for graph, and futures */
    PL_GLOBAL_INNER,
    PL_GLOBAL_TRACE,
    PL_GLOBAL_TASKS,
    PL_GLOBAL_SHARED,
    PL_GLOBAL_GATES,
    PL_GLOBAL_BAR,
    PL_GLOBAL_JOURNALS,
    PL_GLOBAL_POOL,
    PL_GLOBAL_LOG,
    PL_GLOBALS
} pl_global;

void pl_global_lock(pl_global which);
void pl_global_unlock(pl_global which);

/* Has `hook` run in every forked child, before fork returns there. Call it with `which` held. */
void pl_global_on_fork(pl_global which, void (*hook)(void));

/* One higher in each forked child, counted from the first pl_global_lock or pl_watch_forks. */
extern unsigned pl_forks;
void pl_watch_forks(void);

/* Marks something as made by this process and not by an ancestor. It is never 0. */
static inline unsigned pl_fork_stamp(void)
{
    return pl_forks + 1;
}

#endif
