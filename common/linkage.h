/* How the program was linked. */
#ifndef PL_LINKAGE_H
#define PL_LINKAGE_H

#include <stdbool.h>

/* Such a program must not call dlopen: glibc would load a second C library, with its own threads
 * and heap. It takes the loader's lock, as dlopen does. */
bool pl_program_is_static(void);

/* Whether the program, or a library other than the one that asks, links to a symbol of that name.
 * True where the one that asks is part of the program, since then it cannot be told. */
bool pl_symbol_is_used(const char *name);

#endif
