/* Child processes. Each dies with the thread that started it. */
#ifndef TESTS_SUPPORT_CHILDREN_H
#define TESTS_SUPPORT_CHILDREN_H

#include "support/check.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

/* As fork. */
pid_t child_fork(void);
/* For a child that has since changed its user or forked again. */
void die_with(pid_t parent);

/* A child that ends with _exit(body(argument)). */
pid_t child_start(int (*body)(void *), void *argument);
/* Its exit status, or 128 plus the signal that killed it. */
int child_join(pid_t pid);
/* Starts one and joins it. */
int in_child(int (*body)(void *), void *argument);

/* These return the status as waitpid gives it. The second first sends a signal, unless it is 0. */
int wait_status(pid_t pid);
int child_end(pid_t pid, int signal);

/* Runs a program with its output discarded: in the background, or to its end. */
pid_t program_start(const char *const *argv);
bool program_succeeds(const char *const *argv);

/* Zombies count. */
bool has_children(void);
/* Whether a process or a thread is waiting in the kernel. */
bool is_asleep(pid_t id);

/* Makes a system call fail with this errno value, in this process and its descendants, for good. */
bool forbid_call(long number, int error);

#endif
