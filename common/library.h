/* Shared objects as files. */
#ifndef PL_LIBRARY_H
#define PL_LIBRARY_H

#include <stdbool.h>

/* Writes the absolute directory that libplait was loaded from, in PATH_MAX bytes. False if it is
 * part of the program itself. The loader's path may be relative, so ask before a chdir. */
bool pl_library_directory(char *directory);

/* Why dlopen must not be given this file, or NULL. It would block on a FIFO, and crash on an
 * object that is cut short. */
const char *pl_library_flaw(const char *path);

#endif
