/* In a forked child, glibc counts the stacks of the parent's other threads as spare: it gives them
 * to new threads, or unmaps them. But a job's arrays and argument may lie on any of those stacks.
 */
#ifndef PL_STACKS_H
#define PL_STACKS_H

/* In the parent, before it forks. */
void pl_stacks_init(void);

/* In a new child, before it has a second thread: has the C library leave those stacks alone. It
 * does nothing except on the releases of glibc on which it was tested. */
void pl_stacks_preserve(void);

#endif
