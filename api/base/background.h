/* Library threads, kept for reuse. */
#ifndef PL_BACKGROUND_H
#define PL_BACKGROUND_H

#include <stddef.h>

typedef struct pl_background pl_background;

/* Runs `body` at once on a thread of its own, which blocks signals and has at least `stack_size`
 * bytes of stack. With a `handle`, pl_background_wait must follow. */
int pl_background_start(pl_background **handle, size_t stack_size, void (*body)(void *),
                        void *argument);
void pl_background_wait(pl_background *handle);

#endif
