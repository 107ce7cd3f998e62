#include "common/image.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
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

static bool is_program(const ElfW(Phdr) * segments)
{
    return (uintptr_t)segments == getauxval(AT_PHDR);
}

bool pl_image_is_program(const pl_image *image)
{
    return is_program(image->segments);
}

bool pl_image_is_system(const pl_image *image)
{
    /* Before glibc 2.34, raise is in libpthread. musl's loader is its library too. */
    static const char *const names[] = {"libc.so", "libpthread.so", "ld-musl-", "linux-vdso.so"};
    const char *slash = strrchr(image->path, '/');
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strncmp(slash != NULL ? slash + 1 : image->path, names[i], strlen(names[i])) == 0)
            return true;
    return false;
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
            const char *path = is_program(info->dlpi_phdr) ? program_path() : info->dlpi_name;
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

/* The string of the i-th dynamic entry that has this tag, or NULL. */
static const char *dynamic_string(const pl_image *image, int tag, size_t i)
{
    const ElfW(Dyn) *entry = NULL;
    for (size_t at = 0; at < image->segment_count; at++)
        if (image->segments[at].p_type == PT_DYNAMIC)
            entry = (const ElfW(Dyn) *)(image->bias + image->segments[at].p_vaddr);
    uintptr_t table = 0;
    const ElfW(Dyn) *found = NULL;
    for (size_t seen = 0; entry != NULL && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_STRTAB)
            table = entry->d_un.d_ptr;
        else if (entry->d_tag == tag && seen++ == i)
            found = entry;
    }
    if (table == 0 || found == NULL)
        return NULL;
    /* glibc relocates this address in most images, and musl in none. */
    return (const char *)(table < image->bias ? table + image->bias : table) + found->d_un.d_val;
}

const char *pl_image_needs(const pl_image *image, size_t i)
{
    return dynamic_string(image, DT_NEEDED, i);
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

typedef struct naming {
    const char *name;
    pl_image *image;
} naming;

static int try_name(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    const naming *wanted = context;
    *wanted->image =
        (pl_image){info->dlpi_addr, info->dlpi_name, info->dlpi_phdr, info->dlpi_phnum};
    const char *soname = dynamic_string(wanted->image, DT_SONAME, 0);
    return (soname != NULL && strcmp(soname, wanted->name) == 0) ||
           (info->dlpi_name != NULL &&
            strcmp(base_name(info->dlpi_name), base_name(wanted->name)) == 0);
}

bool pl_image_named(const char *name, pl_image *image)
{
    return dl_iterate_phdr(try_name, &(naming){name, image}) != 0;
}

static int count_image(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)info, (void)size;
    ++*(size_t *)count;
    return 0;
}

size_t pl_image_count(void)
{
    size_t count = 0;
    dl_iterate_phdr(count_image, &count);
    return count;
}

int pl_image_open(const pl_image *image)
{
    /* The kernel gives the present name, which is no file's once it has been replaced. */
    FILE *maps = fopen("/proc/self/maps", "re");
    if (maps == NULL)
        return open(image->path, O_RDONLY | O_CLOEXEC);
    int fd = -1;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, maps) > 0) {
        line[strcspn(line, "\n")] = '\0';
        char *end;
        const uintptr_t from = (uintptr_t)strtoumax(line, &end, 16);
        const uintptr_t to = (uintptr_t)strtoumax(end + 1, NULL, 16);
        const char *path = strchr(line, '/');
        if (path == NULL || (uintptr_t)image->segments - from >= to - from)
            continue;
        fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0 && pl_image_is_program(image))
            fd = open(program_link, O_RDONLY | O_CLOEXEC);
        break;
    }
    free(line);
    fclose(maps);
    return fd;
}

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

/* The file has the number of the system call that the thread is in, and then its arguments. */
static bool sleeps_in_image(int threads, const char *id, uintptr_t bias, bool *told)
{
    char text[NAME_MAX + sizeof "/syscall"];
    snprintf(text, sizeof text, "%s/syscall", id);
    const int fd = openat(threads, text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    if (size <= 0)
        return false;
    *told = true;
    text[size] = '\0';
    char *rest = NULL;
    pl_image image;
    return strtol(text, &rest, 10) == SYS_futex &&
           pl_image_at((uintptr_t)strtoumax(rest, NULL, 16), &image) && image.bias == bias;
}

bool pl_image_linker_awaited(void)
{
    const uintptr_t linker = getauxval(AT_BASE);
    DIR *threads = linker != 0 ? opendir("/proc/self/task") : NULL;
    if (threads == NULL)
        return true;
    bool found = false;
    bool told = false;
    for (const struct dirent *entry; !found && (entry = readdir(threads)) != NULL;)
        found = entry->d_name[0] != '.' &&
                sleeps_in_image(dirfd(threads), entry->d_name, linker, &told);
    closedir(threads);
    return found || !told;
}
