/* Locks on each local backend, and other processes that hold them. */
#ifndef TESTS_SUPPORT_LOCKS_H
#define TESTS_SUPPORT_LOCKS_H

#include "support/children.h"
#include "support/log.h"
#include "support/scratch.h"
#include "support/support.h"
#include "support/threads.h"

#include <criterion/criterion.h>
#include <plait/plugin.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* For a suite's `init`: puts every lock in a new directory, which is also the current one. */
void lock_setup(void);
extern const char *lock_directory;

typedef struct lock_kind {
    const char *backend;
    plait_reach reach;
    plait_lock_extent extent;
} lock_kind;

/* Runs the statement after it for each local backend of at least that extent, under its scope. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_LOCK(kind, least)                                                                     \
    for (const lock_kind *kind = lock_kind_next(NULL, (least)); kind != NULL;                      \
         kind = lock_kind_next(kind, (least)))
/* NOLINTEND(bugprone-macro-parentheses) */
const lock_kind *lock_kind_next(const lock_kind *last, plait_lock_extent least);

plait_lock *lock_open(const char *name, plait_reach reach);
/* Opens and acquires. */
plait_lock *lock_take(const char *name, plait_reach reach);

/* Tries the lock, and releases it if that worked. It suits `in_thread` and `in_child`. */
int lock_try(void *lock);

/* A child that holds the lock by the time that this returns. Told to finish, it exits with the
 * code of its release. */
pid_t holder_start(plait_lock *lock);
int holder_finish(pid_t holder);
void holder_kill(pid_t holder);

#endif
