/* Lists, and the process's mappings. Nothing here calls malloc. */
#include "module.h"

#include "common/errors.h"
#include "common/fd.h"
#include "common/size.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Lists map this, and are known by it. */
#define ZEROS "/dev/zero"
#define STEP ((size_t)64 << 10)

static list mappings;

void *verify_grow(list *self, size_t more)
{
    if (self->data == NULL || more > self->capacity - self->size) {
        const size_t capacity = pl_round_up(self->size + self->size / 2 + more + 1, STEP);
        int fd = self->data == NULL ? open(ZEROS, O_RDONLY | O_CLOEXEC) : -1;
        void *data =
            self->data == NULL
                ? mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0)
                : mremap(self->data, self->capacity, capacity, MREMAP_MAYMOVE);
        pl_close(&fd);
        if (data == MAP_FAILED)
            verify_fail(PLAIT_ENOMEM, 0, 0, "verify cannot map %zu bytes of " ZEROS ": %s",
                        capacity, pl_strerror(errno));
        self->data = data;
        self->capacity = capacity;
    }
    self->size += more;
    return self->data + self->size - more;
}

static char *read_maps(void)
{
    static list text;
    text.size = 0;
    int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        verify_fail(PLAIT_ESYSTEM, 0, 0, "verify cannot read /proc/self/maps: %s",
                    pl_strerror(errno));
    for (ssize_t got = STEP; got == STEP;) {
        got = pl_read_all(fd, verify_grow(&text, STEP), STEP);
        text.size -= STEP - (size_t)(got > 0 ? got : 0);
    }
    pl_close(&fd);
    APPEND(char, text) = '\0';
    return (char *)text.data;
}

const list *verify_mappings(void)
{
    mappings.size = 0;
    uintptr_t guard_end = 0;
    for (char *at = read_maps(), *end = NULL; (end = strchr(at, '\n')) != NULL; at = end + 1) {
        *end = '\0';
        mapping next = {.at.start = strtoull(at, &at, 16)};
        next.at.end = strtoull(at + 1, &at, 16);
        const char *rights = at + 1;
        next.shared = rights[3] == 's';
        next.guarded = next.at.start == guard_end;
        next.offset = strtoull(rights + 4, &at, 16);
        (void)strtoull(strchr(at + 1, ' '), &at, 10);
        next.path = at + strspn(at, " ");
        if (rights[0] == '-' && next.at.end - next.at.start <= STEP)
            guard_end = next.at.end;
        if (rights[0] == 'r' && rights[1] == 'w' && strcmp(next.path, ZEROS) != 0)
            APPEND(mapping, mappings) = next;
    }
    return &mappings;
}

bool verify_is_mapped(range wanted)
{
    const mapping *all = (const mapping *)(void *)mappings.data;
    const size_t count = mappings.size / sizeof *all;
    size_t low = 0;
    for (size_t high = count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (all[middle].at.end <= wanted.start)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && holds(all[low].at, wanted.start); low++) {
        wanted.start = all[low].at.end;
        if (wanted.start >= wanted.end)
            return true;
    }
    return false;
}
