/* Memory that a process shares with its forks, and with fresh processes that it starts as workers.
 */
#ifndef PL_SHARED_H
#define PL_SHARED_H

#include <stddef.h>
#include <stdint.h>

/* Tells such a worker its parent's pid and then the descriptors, as numbers with blanks between. */
#define PL_SHARED_VARIABLE "PLAIT_SERVE_MEMORY"
#define PL_MOST_SHARED 16

/* Maps `size` zeroed bytes of a file that has no name, and gives its descriptor. NULL, with errno
 * set, on failure. */
void *pl_shared_map(size_t size, int *fd);

/* For the keeper's table; see plait/plugin/keeper.h. */
int pl_shared_memory(const char *name, size_t size, void **memory, int *fresh);
/* A number that is the same just where the memory of that name is; 0 if there is none. */
uint64_t pl_shared_id(const char *name);
size_t pl_shared_count(void);
/* Writes at most PL_MOST_SHARED descriptors for a worker to inherit, and returns how many. */
size_t pl_shared_fds(int *fds);
/* In such a worker, before the variable is removed: takes over what it was given. */
void pl_shared_adopt(void);

#endif
