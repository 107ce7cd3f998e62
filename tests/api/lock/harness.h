/* What the lock suites share. */
#ifndef TESTS_LOCK_HARNESS_H
#define TESTS_LOCK_HARNESS_H

#include "support/support.h"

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

/* Runs `fn(lock)` on another thread, under this one's scope, and returns its result. */
typedef int lock_fn(plait_lock *lock);
int in_thread(lock_fn *fn, plait_lock *lock);
/* Tries the lock, and releases it if that worked. */
int lock_try(plait_lock *lock);

typedef struct side_thread {
    pthread_t thread;
    plait_scope *scope;
    lock_fn *fn;
    plait_lock *lock;
    int result;
} side_thread;
void side_start(side_thread *side, lock_fn *fn, plait_lock *lock);
int side_join(side_thread *side);

/* The same in a forked child, which ends with _exit. */
int in_child(lock_fn *fn, plait_lock *lock);
pid_t child_start(lock_fn *fn, plait_lock *lock);
int child_join(pid_t pid);

/* A child that holds the lock by the time that this returns. Told to finish, it exits with the
 * code of its release. */
pid_t holder_start(plait_lock *lock);
int holder_finish(pid_t holder);
void holder_kill(pid_t holder);

/* Collects the log. Counts the lines that hold `part`, or waits for that many. */
void log_capture(void);
unsigned log_count(const char *part);
void log_await(const char *part, unsigned count);

void write_file(const char *path, const char *text);

#endif
