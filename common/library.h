/* Shared objects as files. */
#ifndef PL_LIBRARY_H
#define PL_LIBRARY_H

#include <stdbool.h>
#include <stdint.h>

/* The program that loads libraries of tasks, and serves them. It lies among the plugins. */
#define PL_SERVE_PROGRAM "plait-serve"

/* These write an absolute path, in PATH_MAX bytes. They are false where the address is the
 * program's own. The loader's path may be relative, so ask before a chdir. */

/* The shared object that holds `address`. */
bool pl_library_path(uintptr_t address, char *path);
/* The directory that libplait was loaded from. */
bool pl_library_directory(char *directory);
/* The PL_SERVE_PROGRAM that belongs to the libplait at that address. */
bool pl_serve_program(uintptr_t in_libplait, char *path);

/* Why dlopen must not be given this file, or NULL. It would block on a FIFO, and crash on an
 * object that is cut short. */
const char *pl_library_flaw(const char *path);

#endif
