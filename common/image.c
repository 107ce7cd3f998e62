#include "common/image.h"

#include "common/thread.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <time.h>
#include <unistd.h>

static const char program_link[] = "/proc/self/exe";

/* The loader has no name for the program. */
static const char *program_path(void)
{
    enum { UNREAD, READING, READ };
    static atomic_int state;
    static char path[PATH_MAX];

    int seen = atomic_load(&state);
    if (seen == UNREAD && atomic_compare_exchange_strong(&state, &seen, READING)) {
        const ssize_t size = readlink(program_link, path, sizeof path - 1);
        seen = size > 0 ? READ : UNREAD;
        atomic_store(&state, seen);
    }
    if (seen == READ)
        return path;
    const char *started_as = (const char *)getauxval(AT_EXECFN);
    return started_as != NULL ? started_as : "";
}

#ifdef DLFO_EH_SEGMENT_TYPE

bool pl_image_at(uintptr_t address, pl_image *image)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0 || found.dlfo_link_map == NULL)
        return false;
    *image = (pl_image){.bias = found.dlfo_link_map->l_addr, .path = found.dlfo_link_map->l_name};

    const ElfW(Ehdr) *header = found.dlfo_map_start;
    if (image->path[0] == '\0') {
        image->path = program_path();
        image->segments = (const ElfW(Phdr) *)getauxval(AT_PHDR);
        image->segment_count = getauxval(AT_PHNUM);
    } else if (memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
               header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) <= getauxval(AT_PAGESZ)) {
        image->segments = (const ElfW(Phdr) *)((uintptr_t)header + header->e_phoff);
        image->segment_count = header->e_phnum;
    }
    return true;
}

#else

typedef struct search {
    uintptr_t address;
    pl_image *image;
} search;

static int try_image(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    const search *wanted = context;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            wanted->address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            const char *path = info->dlpi_name[0] != '\0' ? info->dlpi_name : program_path();
            *wanted->image = (pl_image){info->dlpi_addr, path, info->dlpi_phdr, info->dlpi_phnum};
            return 1;
        }
    }
    return 0;
}

bool pl_image_at(uintptr_t address, pl_image *image)
{
    return dl_iterate_phdr(try_image, &(search){address, image}) != 0;
}

#endif

bool pl_image_files(bool (*visit)(const char *path, void *context), void *context)
{
    /* This link still works when the program's file has been replaced. */
    if (visit(program_link, context))
        return true;
    FILE *maps = fopen("/proc/self/maps", "re");
    if (maps == NULL)
        return false;

    bool done = false;
    char *line = NULL;
    size_t capacity = 0;
    while (!done && getline(&line, &capacity, maps) > 0) {
        line[strcspn(line, "\n")] = '\0';
        const char *path = strchr(line, '/');
        if (path != NULL && strstr(line, " r-xp ") != NULL)
            done = visit(path, context);
    }
    free(line);
    fclose(maps);
    return done;
}

static int stop_at_once(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)info, (void)size, (void)context;
    return 1;
}

static void *take_loader_lock(void *unused)
{
    dl_iterate_phdr(stop_at_once, NULL);
    return unused;
}

bool pl_image_loader_works(void)
{
    static atomic_bool stuck;
    if (atomic_load(&stuck) || _r_debug.r_state != RT_CONSISTENT)
        return false;

    /* The lock cannot be tried, so a thread that we can abandon takes it. */
    pthread_t thread;
    if (pl_thread_spawn(&thread, (size_t)1 << 20, take_loader_lock, NULL) != 0)
        return false;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 1;
    if (pthread_timedjoin_np(thread, NULL, &deadline) == 0)
        return true;
    pthread_detach(thread);
    atomic_store(&stuck, true);
    return false;
}
