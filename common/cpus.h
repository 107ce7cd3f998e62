/* Which CPUs a thread may run on, and how much of them. */
#ifndef PL_CPUS_H
#define PL_CPUS_H

#include <stdbool.h>

typedef struct pl_affinity {
    bool known;
    unsigned long mask[8192 / (8 * sizeof(unsigned long))];
} pl_affinity;

/* Of the calling thread. The count is at least 1. */
void pl_affinity_save(pl_affinity *saved);
void pl_affinity_restore(const pl_affinity *saved);
unsigned pl_affinity_count(void);
/* Moves the calling thread to another of its CPUs, if it has one. It may come back later. */
void pl_leave_cpu(void);

/* The tightest CPU quota on this process's cgroup and its ancestors, rounded up; UINT_MAX if there
 * is none. /proc and the mounts are looked for below `root`, which is "" outside tests. */
unsigned pl_cgroup_cpus(const char *root);

#endif
