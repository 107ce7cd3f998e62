#include "common/linkage.h"

#include "common/image.h"

#include <link.h>
#include <stddef.h>
#include <string.h>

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

typedef struct search {
    const char *name;
    const pl_image *own;
} search;

static int has_name(struct dl_phdr_info *image, size_t size, void *context)
{
    (void)size;
    const search *wanted = context;
    const ElfW(Dyn) *entry = NULL;
    for (size_t i = 0; image->dlpi_addr != wanted->own->bias && i < image->dlpi_phnum; i++)
        if (image->dlpi_phdr[i].p_type == PT_DYNAMIC)
            entry = (const ElfW(Dyn) *)(image->dlpi_addr + image->dlpi_phdr[i].p_vaddr);
    uintptr_t names = 0;
    size_t names_size = 0;
    for (; entry != NULL && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_STRTAB)
            names = entry->d_un.d_ptr;
        else if (entry->d_tag == DT_STRSZ)
            names_size = entry->d_un.d_val;
    }
    /* glibc relocates this address in most images, and musl in none. */
    const char *table = (const char *)(names < image->dlpi_addr ? names + image->dlpi_addr : names);
    return names != 0 && memmem(table, names_size, wanted->name, strlen(wanted->name) + 1) != NULL;
}

bool pl_symbol_is_used(const char *name)
{
    pl_image own;
    return !pl_image_at((uintptr_t)pl_symbol_is_used, &own) || pl_image_is_program(&own) ||
           dl_iterate_phdr(has_name, &(search){name, &own}) != 0;
}
