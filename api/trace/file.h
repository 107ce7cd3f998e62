/* An object's file, as a source of names. */
#ifndef PL_TRACE_FILE_H
#define PL_TRACE_FILE_H

#include "trace/record.h"

typedef struct pl_elf {
    char *data; /* NULL unless it is open */
    size_t size;
} pl_elf;

/* Opens the build that `identity` names: at `path`, or wherever this machine has it. A file with
 * debug information comes first. */
bool pl_elf_find(pl_elf *elf, const pl_identity *identity, const char *path);
void pl_elf_close(pl_elf *elf);

/* The symbol of the function at `address`, or NULL. */
const char *pl_elf_function(const pl_elf *elf, uint64_t address);

/* Told of each function at an address, the innermost inlined one first. `function` is NULL for
 * one that was not inlined. */
typedef void pl_place_fn(const char *function, const char *file, uint64_t line, void *context);

/* False, with nothing told, if libdw or the debug information is missing. */
bool pl_dwarf_places(const pl_elf *elf, uint64_t address, pl_place_fn *tell, void *context);

#endif
