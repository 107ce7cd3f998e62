/* The program and the shared objects that are loaded in this process. */
#ifndef PL_IMAGE_H
#define PL_IMAGE_H

#include <plait/base.h>

#include <link.h>
#include <stdbool.h>

typedef struct pl_image {
    uintptr_t bias; /* an address in memory, less the same address in the file */
    const char *path;
    const ElfW(Phdr) * segments;
    size_t segment_count; /* 0 if they cannot be found */
} pl_image;

/* The image that holds `address`. From glibc 2.35 on, it takes no lock and is signal-safe. */
bool pl_image_at(uintptr_t address, pl_image *image);
bool pl_image_is_program(const pl_image *image);
/* Whether it is part of the C library, or the kernel's. */
bool pl_image_is_system(const pl_image *image);

/* The name of the i-th library that it links, or NULL after the last. */
const char *pl_image_needs(const pl_image *image, size_t i);
/* These two take the loader's lock on its list. The name is one that pl_image_needs gave. */
bool pl_image_named(const char *name, pl_image *image);
size_t pl_image_count(void);
/* Opens the file that it was loaded from; -1 if that is gone, even if another has its name. */
int pl_image_open(const pl_image *image);

/* Calls `visit` with a path to each file that this process runs code from, until it returns true.
 * Returns whether it did. It takes no lock of the loader's. */
bool pl_image_files(bool (*visit)(const char *path, void *context), void *context);

/* Whether some thread sleeps on a lock of the dynamic linker's. Also true if that cannot be told.
 */
bool pl_image_linker_awaited(void);

#endif
