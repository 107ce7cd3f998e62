/* In a forked child, glibc counts the stacks of the parent's other threads as spare: it gives them
 * to new threads, or unmaps them. But a job's arrays and argument may lie on any of those stacks.
 */
#ifndef FORK_STACKS_H
#define FORK_STACKS_H

/* Once, in the parent. */
void stacks_init(void);

/* In a new child, before it has a second thread: has the C library leave those stacks alone. It
 * does nothing except on the releases of glibc on which it was tested. */
void stacks_preserve(void);

#endif
