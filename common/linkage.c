#include "common/linkage.h"

#include <link.h>
#include <stddef.h>

enum { STATIC = 1, DYNAMIC };

/* The first image is the program, and any answer but 0 ends the walk. */
static int linkage_of(struct dl_phdr_info *image, size_t size, void *context)
{
    (void)size, (void)context;
    for (size_t i = 0; i < image->dlpi_phnum; i++)
        if (image->dlpi_phdr[i].p_type == PT_INTERP)
            return DYNAMIC;
    return STATIC;
}

bool pl_program_is_static(void)
{
    return dl_iterate_phdr(linkage_of, NULL) == STATIC;
}
