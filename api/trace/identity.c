#include "trace/record.h"

#include <string.h>

static bool read_build_id(const unsigned char *notes, size_t size, size_t alignment,
                          pl_identity *identity)
{
    const size_t mask = alignment == 8 ? 7 : 3;
    ElfW(Nhdr) note;
    for (size_t at = 0; at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        if (note.n_namesz > size || note.n_descsz > size)
            return false;
        const size_t name = at + sizeof note;
        const size_t value = (name + note.n_namesz + mask) & ~mask;
        if (value + note.n_descsz > size)
            return false;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz > 0 && note.n_namesz == sizeof "GNU" &&
            memcmp(notes + name, "GNU", sizeof "GNU") == 0) {
            const size_t most = sizeof identity->bytes;
            identity->size = (uint8_t)(note.n_descsz < most ? note.n_descsz : most);
            identity->strong = 1;
            memcpy(identity->bytes, notes + value, identity->size);
            return true;
        }
        at = (value + note.n_descsz + mask) & ~mask;
    }
    return false;
}

pl_identity pl_identify(const ElfW(Phdr) * segments, size_t count, pl_segment_fn *contents,
                        const void *context)
{
    pl_identity identity = {0};
    uint64_t hash = 0;
    for (const ElfW(Phdr) *segment = segments; count > 0; segment++, count--) {
        const void *notes = segment->p_type == PT_NOTE ? contents(segment, context) : NULL;
        if (notes != NULL && read_build_id(notes, segment->p_filesz, segment->p_align, &identity))
            return identity;
        /* Traces carry this to processes of other releases, so it cannot change. */
        hash = (hash ^ segment->p_vaddr) * 0x100000001b3U;
        hash = (hash ^ segment->p_memsz) * 0x100000001b3U;
    }
    identity.size = sizeof hash;
    memcpy(identity.bytes, &hash, sizeof hash);
    return identity;
}

bool pl_identity_equal(const pl_identity *a, const pl_identity *b)
{
    return a->strong == b->strong && a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}
