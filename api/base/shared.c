#include "base/shared.h"

#include "base/error.h"
#include "base/global.h"
#include "common/fd.h"
#include "common/hash.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Comes ahead of the memory, and keeps that aligned. */
typedef struct label {
    uint64_t id;
    uint64_t size;
    char name[48];
} label;

typedef struct region {
    label *start;
    label copy; /* an item may write over the one that is shared */
    int fd;     /* -1 if only forks can have it */
} region;

/* Only ever grows, under PL_GLOBAL_SHARED. */
static region regions[PL_MOST_SHARED];
static atomic_size_t region_count;
static bool adopted;

static void *map(size_t size, int fd)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_NORESERVE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    return memory != MAP_FAILED ? memory : NULL;
}

void *pl_shared_map(size_t size, int *fd)
{
    *fd = -1;
    /* Past that limit, ftruncate would raise SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
        errno = EFBIG;
        return NULL;
    }
    *fd = pl_fd_lift(memfd_create("plait", MFD_CLOEXEC));
    void *memory = *fd >= 0 && ftruncate(*fd, (off_t)size) == 0 ? map(size, *fd) : NULL;
    if (memory == NULL)
        pl_close(fd);
    return memory;
}

static bool read_label(int fd, label *read)
{
    struct stat info;
    return fstat(fd, &info) == 0 && S_ISREG(info.st_mode) &&
           pread(fd, read, sizeof *read, 0) == sizeof *read &&
           read->size == (uint64_t)info.st_size - sizeof *read;
}

/* A constructor may need the memory before plait_serve is called. */
static void adopt(void)
{
    const char *list = adopted ? NULL : secure_getenv(PL_SHARED_VARIABLE);
    adopted = true;
    char *rest = NULL;
    if (list == NULL || strtol(list, &rest, 10) != getppid())
        return;
    while (*rest == ' ' && region_count < PL_MOST_SHARED) {
        region *next = &regions[region_count];
        next->fd = (int)strtol(rest + 1, &rest, 10);
        if (read_label(next->fd, &next->copy) && fcntl(next->fd, F_SETFD, FD_CLOEXEC) == 0 &&
            (next->start = map(sizeof(label) + next->copy.size, next->fd)) != NULL)
            region_count++;
    }
}

void pl_shared_adopt(void)
{
    pl_global_lock(PL_GLOBAL_SHARED);
    adopt();
    pl_global_unlock(PL_GLOBAL_SHARED);
}

static const region *find(const char *name)
{
    for (size_t i = region_count; i-- > 0;)
        if (strncmp(regions[i].copy.name, name, sizeof regions[i].copy.name) == 0)
            return &regions[i];
    return NULL;
}

static const region *add(const char *name, size_t size)
{
    errno = ENOMEM;
    if (region_count == PL_MOST_SHARED || size > PTRDIFF_MAX)
        return NULL;
    region *next = &regions[region_count];
    next->start = pl_shared_map(sizeof(label) + size, &next->fd);
    /* A program that cannot have the file can still fork. */
    if (next->start == NULL && (next->start = map(sizeof(label) + size, -1)) == NULL)
        return NULL;
    next->copy = (label){.id = pl_random() | 1U, .size = size};
    snprintf(next->copy.name, sizeof next->copy.name, "%s", name);
    *next->start = next->copy;
    region_count++;
    return next;
}

int pl_shared_memory(const char *name, size_t size, void **memory, int *fresh)
{
    if (name == NULL || strlen(name) >= sizeof regions->copy.name)
        return pl_fail(PLAIT_EINVAL, "shared memory needs a name of at most %zu bytes",
                       sizeof regions->copy.name - 1);
    pl_global_lock(PL_GLOBAL_SHARED);
    adopt();
    const region *found = find(name);
    *fresh = found == NULL;
    if (found == NULL)
        found = add(name, size);
    const int number = errno;
    pl_global_unlock(PL_GLOBAL_SHARED);
    if (found == NULL)
        return pl_fail_errno(number, "cannot map the shared memory \"%s\"", name);
    if (found->copy.size != size)
        return pl_fail(PLAIT_EINVAL, "the shared memory \"%s\" has %zu bytes, not %zu", name,
                       (size_t)found->copy.size, size);
    *memory = found->start + 1;
    return PLAIT_OK;
}

uint64_t pl_shared_id(const char *name)
{
    const region *found = find(name);
    return found != NULL ? found->copy.id : 0;
}

size_t pl_shared_count(void)
{
    return region_count;
}

size_t pl_shared_fds(int *fds)
{
    size_t count = 0;
    label read;
    /* The program may have closed one, and opened something else under its number. */
    for (size_t i = region_count; i-- > 0;)
        if (read_label(regions[i].fd, &read) && read.id == regions[i].copy.id)
            fds[count++] = regions[i].fd;
    return count;
}
