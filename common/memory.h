/* Hints about pages. */
#ifndef PL_MEMORY_H
#define PL_MEMORY_H

#include <stddef.h>

/* These pages are about to be written; this process will not read these again. */
void pl_pages_prepare(void *start, size_t size);
void pl_pages_drop(void *start, size_t size);

#endif
