/* Memory for futures. A program makes them by the thousand and frees them together, so malloc would
 * give their pages back to the kernel and fault them in again each time. */
#ifndef PL_ASYNC_CELLS_H
#define PL_ASYNC_CELLS_H

#include <stddef.h>
#include <stdint.h>

/* Gives `size` bytes, with `front` more before them that start a cache line; or NULL.
 * `front` is at most a few thousand. `*ticket` must be kept for pl_cell_free, which any thread may
 * call. */
void *pl_cell_new(size_t front, size_t size, uint16_t *ticket);
void pl_cell_free(void *cell, uint16_t ticket);

#endif
