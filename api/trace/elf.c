/* Finds an object's file and reads its symbols. The file may be anything, so trust no offset. */
#include "trace/file.h"

#include "common/image.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const void *part(const pl_elf *elf, uint64_t offset, uint64_t count, size_t size)
{
    const size_t alignment = size > 1 ? sizeof(ElfW(Addr)) : 1;
    if (offset > elf->size || count > (elf->size - offset) / size || offset % alignment != 0)
        return NULL;
    return elf->data + offset;
}

static const ElfW(Ehdr) * header_of(const pl_elf *elf)
{
    return (const void *)elf->data;
}

static const void *file_contents(const ElfW(Phdr) * segment, const void *elf)
{
    return part(elf, segment->p_offset, segment->p_filesz, 1);
}

static bool has_identity(const pl_elf *elf, const pl_identity *wanted)
{
    const ElfW(Ehdr) *header = header_of(elf);
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_phentsize != sizeof(ElfW(Phdr)))
        return false;
    const ElfW(Phdr) *segments = part(elf, header->e_phoff, header->e_phnum, sizeof *segments);
    if (segments == NULL)
        return false;
    const pl_identity found = pl_identify(segments, header->e_phnum, file_contents, elf);
    return pl_identity_equal(&found, wanted);
}

static bool open_build(pl_elf *elf, const pl_identity *identity, const char *path)
{
    /* Opening a device or a pipe could block, or have effects. */
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return false;
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    void *data = MAP_FAILED;
    /* Writable, since libelf updates the headers of sections that it decompresses. */
    if (fstat(fd, &info) == 0 && info.st_size >= (off_t)sizeof(ElfW(Ehdr)))
        data = mmap(NULL, (size_t)info.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    close(fd);
    if (data == MAP_FAILED)
        return false;

    *elf = (pl_elf){data, (size_t)info.st_size};
    if (has_identity(elf, identity))
        return true;
    pl_elf_close(elf);
    return false;
}

static bool open_debug_file(pl_elf *elf, const pl_identity *identity)
{
    char hex[2 * sizeof identity->bytes + 1] = "00";
    for (size_t i = 0; i < identity->size; i++)
        snprintf(hex + 2 * i, 3, "%02x", identity->bytes[i]);
    char path[sizeof hex + 64];
    snprintf(path, sizeof path, "/usr/lib/debug/.build-id/%.2s/%s.debug", hex, hex + 2);
    return open_build(elf, identity, path);
}

typedef struct search {
    pl_elf *elf;
    const pl_identity *identity;
    const char *path;
} search;

static bool same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool try_loaded(const char *path, void *context)
{
    const search *wanted = context;
    /* Without a build id, only the very file that this process runs is beyond doubt. */
    return (wanted->identity->strong != 0 || same_file(path, wanted->path)) &&
           open_build(wanted->elf, wanted->identity, path);
}

bool pl_elf_find(pl_elf *elf, const pl_identity *identity, const char *path)
{
    if (identity->strong != 0 &&
        (open_debug_file(elf, identity) || open_build(elf, identity, path)))
        return true;
    return pl_image_files(try_loaded, &(search){elf, identity, path});
}

void pl_elf_close(pl_elf *elf)
{
    if (elf->data != NULL)
        munmap(elf->data, elf->size);
    *elf = (pl_elf){0};
}

static const char *function_in(const pl_elf *elf, const ElfW(Shdr) * table,
                               const ElfW(Shdr) * strings, uint64_t address)
{
    const uint64_t count = table->sh_size / sizeof(ElfW(Sym));
    const ElfW(Sym) *symbols = part(elf, table->sh_offset, count, sizeof *symbols);
    const char *names = part(elf, strings->sh_offset, strings->sh_size, 1);
    if (symbols == NULL || names == NULL || strings->sh_size == 0 ||
        names[strings->sh_size - 1] != '\0')
        return NULL;
    for (const ElfW(Sym) *symbol = symbols; symbol < symbols + count; symbol++)
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
            address - symbol->st_value < symbol->st_size && symbol->st_name < strings->sh_size)
            return names + symbol->st_name;
    return NULL;
}

const char *pl_elf_function(const pl_elf *elf, uint64_t address)
{
    const ElfW(Ehdr) *header = header_of(elf);
    const ElfW(Shdr) *sections = part(elf, header->e_shoff, header->e_shnum, sizeof *sections);
    const char *name = NULL;
    for (size_t i = 0; sections != NULL && name == NULL && i < header->e_shnum; i++) {
        const ElfW(Shdr) *table = &sections[i];
        if ((table->sh_type == SHT_SYMTAB || table->sh_type == SHT_DYNSYM) &&
            table->sh_link < header->e_shnum)
            name = function_in(elf, table, &sections[table->sh_link], address);
    }
    return name;
}
