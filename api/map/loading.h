#ifndef PL_LOADING_H
#define PL_LOADING_H

#include <stdbool.h>
#include <stdint.h>

/* Whether this thread, which is about to hand out calls of `function`, is in a constructor or a
 * destructor that the dynamic linker runs. It then holds the linker's lock, and any other thread
 * that loaded a plugin, looked up a symbol or unwound its stack would wait for it. */
bool pl_is_loading(uintptr_t function);
/* The same whatever the function, which takes microseconds. */
bool pl_is_in_linker(void);

#endif
