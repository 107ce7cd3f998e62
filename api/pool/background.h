/* Work that may block, on the threads of the pool. */
#ifndef PL_BACKGROUND_H
#define PL_BACKGROUND_H

#include <stddef.h>

typedef struct pl_background pl_background;

/* Runs `body` at once on an idle thread or a new one, which blocks signals and has at least
 * `stack_size` bytes of stack. Meanwhile that thread does not count as one of those that jobs
 * share. With a `handle`, pl_background_wait must follow. */
int pl_background_start(pl_background **handle, size_t stack_size, void (*body)(void *),
                        void *argument);
void pl_background_wait(pl_background *handle);

#endif
