/* Files, lines and inlined functions, through libdw. It is loaded on first need. Only its reader
 * is used: the dwfl layer, which may download debug information, is never called. */
#include "config.h"

#include "trace/file.h"

#ifdef HAVE_LIBDW

#include "base/global.h"
#include "common/linkage.h"
#include "common/thread.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdatomic.h>
#include <stdlib.h>

#define FUNCTIONS(X)                                                                               \
    X(elf_version)                                                                                 \
    X(elf_memory)                                                                                  \
    X(elf_end)                                                                                     \
    X(dwarf_begin_elf)                                                                             \
    X(dwarf_end)                                                                                   \
    X(dwarf_get_units)                                                                             \
    X(dwarf_haspc)                                                                                 \
    X(dwarf_getsrc_die)                                                                            \
    X(dwarf_linesrc)                                                                               \
    X(dwarf_lineno)                                                                                \
    X(dwarf_getscopes)                                                                             \
    X(dwarf_getscopes_die)                                                                         \
    X(dwarf_getsrcfiles)                                                                           \
    X(dwarf_filesrc)                                                                               \
    X(dwarf_tag)                                                                                   \
    X(dwarf_diename)                                                                               \
    X(dwarf_attr)                                                                                  \
    X(dwarf_formudata)

static struct {
#define MEMBER(name) __typeof__(name) *(name);
    FUNCTIONS(MEMBER)
#undef MEMBER
} dw;

enum { UNTRIED, LOADED, MISSING };
static atomic_int library;

static bool load(void)
{
    if (atomic_load(&library) != UNTRIED)
        return atomic_load(&library) == LOADED;
    /* Another thread may have been inside the loader at the fork, and then dlopen would hang. */
    if (pl_forks != 0 && !pl_thread_is_alone())
        return false;
    if (pl_program_is_static())
        return false;

    /* Outside our lock: a constructor that holds the loader's may be waiting for it. */
    void *handle = dlopen("libdw.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    __typeof__(dw) found = {0};
    bool whole = handle != NULL;
#define FIND(name) whole = whole && (*(void **)&found.name = dlsym(handle, #name)) != NULL;
    FUNCTIONS(FIND)
#undef FIND

    pl_global_lock(PL_GLOBAL_TRACE);
    if (atomic_load(&library) == UNTRIED) {
        dw = found;
        atomic_store(&library, whole && dw.elf_version(EV_CURRENT) != EV_NONE ? LOADED : MISSING);
    }
    pl_global_unlock(PL_GLOBAL_TRACE);
    return atomic_load(&library) == LOADED;
}

/* By a scan, since clang writes no index of addresses. */
static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit)
{
    Dwarf_CU *at = NULL;
    while (dw.dwarf_get_units(dwarf, at, &at, NULL, NULL, unit, NULL) == 0)
        if (dw.dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    return dw.dwarf_formudata(dw.dwarf_attr(entry, name, &attribute), &number) == 0 ? number : 0;
}

static const char *calling_file(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Files *files = NULL;
    if (dw.dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return NULL;
    return dw.dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL);
}

static bool tell_places(Dwarf_Die *unit, uint64_t address, pl_place_fn *tell, void *context)
{
    Dwarf_Line *row = dw.dwarf_getsrc_die(unit, address);
    const char *file = row != NULL ? dw.dwarf_linesrc(row, NULL, NULL) : NULL;
    int first_line = 0;
    if (file == NULL || dw.dwarf_lineno(row, &first_line) != 0)
        return false;
    uint64_t line = (uint64_t)first_line;

    /* The first call leads to where the innermost function was defined, the second to where it
     * was inlined. */
    Dwarf_Die *innermost = NULL;
    Dwarf_Die *scopes = NULL;
    int count = 0;
    if (dw.dwarf_getscopes(unit, address, &innermost) > 0)
        count = dw.dwarf_getscopes_die(innermost, &scopes);
    for (int i = 0; i < count && dw.dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
        if (dw.dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
            continue;
        const char *function = dw.dwarf_diename(&scopes[i]);
        tell(function != NULL ? function : "??", file, line, context);
        const char *caller = calling_file(unit, &scopes[i]);
        file = caller != NULL ? caller : "??";
        line = number_of(&scopes[i], DW_AT_call_line);
    }
    tell(NULL, file, line, context);
    free(scopes);
    free(innermost);
    return true;
}

bool pl_dwarf_places(const pl_elf *elf, uint64_t address, pl_place_fn *tell, void *context)
{
    if (!load())
        return false;
    Elf *file = dw.elf_memory(elf->data, elf->size);
    if (file == NULL)
        return false;
    Dwarf *dwarf = dw.dwarf_begin_elf(file, DWARF_C_READ, NULL);
    Dwarf_Die unit;
    const bool told = dwarf != NULL && find_unit(dwarf, address, &unit) &&
                      tell_places(&unit, address, tell, context);
    dw.dwarf_end(dwarf);
    dw.elf_end(file);
    return told;
}

#else

bool pl_dwarf_places(const pl_elf *elf, uint64_t address, pl_place_fn *tell, void *context)
{
    (void)elf, (void)address, (void)tell, (void)context;
    return false;
}

#endif
