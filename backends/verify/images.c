/* The data of the program and its libraries: where it is, whose, and what it is called. */
#include "module.h"

#include "common/fd.h"
#include "common/image.h"
#include "common/size.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#ifdef __aarch64__
#define COPY_RELOCATION R_AARCH64_COPY
#else
#define COPY_RELOCATION R_X86_64_COPY
#endif

static const char *const system_files[] = {
    "ld-*",         "libc.so*",     "libc-2.*",    "libm.so*",     "libpthread*", "libdl.so*",
    "librt.so*",    "libresolv*",   "libnss_*",    "libgcc_s.so*", "libstdc++.*", "libc++*",
    "libunwind*",   "libgomp.so*",  "libomp.so*",  "libatomic.*",  "lib?san.so*", "libubsan.so*",
    "libclang_rt*", "libgfortran*", "vgpreload_*", "libtbb*"};

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

static bool is_system(const char *path)
{
    for (size_t i = 0; i < sizeof system_files / sizeof *system_files; i++)
        if (fnmatch(system_files[i], base_name(path), 0) == 0)
            return true;
    return strstr(path, "/gconv/") != NULL;
}

static bool is_plaits(const struct dl_phdr_info *info)
{
    pl_image host;
    return fnmatch("plait-*.so", base_name(info->dlpi_name), 0) == 0 ||
           fnmatch("libplait-*", base_name(info->dlpi_name), 0) == 0 ||
           (pl_image_at((uintptr_t)verify_host, &host) && host.bias == info->dlpi_addr);
}

static int add_segments(struct dl_phdr_info *info, size_t size, void *segments)
{
    (void)size;
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        const bool per_thread = part->p_type == PT_TLS && info->dlpi_tls_data != NULL;
        if (!per_thread && (part->p_type != PT_LOAD || (part->p_flags & PF_W) == 0))
            continue;
        const uintptr_t start =
            per_thread ? (uintptr_t)info->dlpi_tls_data : info->dlpi_addr + part->p_vaddr;
        APPEND(segment, *(list *)segments) = (segment){{start, start + part->p_memsz},
                                                       is_system(info->dlpi_name) ? LIBCS
                                                       : is_plaits(info)          ? PLAITS
                                                                                  : PROGRAMS,
                                                       per_thread};
    }
    return 0;
}

void verify_segments(list *segments)
{
    dl_iterate_phdr(add_segments, segments);
}

/* An image's file. It may have been replaced, so no offset is trusted. */
typedef struct file {
    pl_image image;
    const unsigned char *data;
    size_t size;
    const ElfW(Sym) * symbols;
    const ElfW(Sym) * end;
    const char *names;
    size_t names_size;
} file;

static const void *part_of(const file *self, uint64_t offset, uint64_t size)
{
    return offset <= self->size && size <= self->size - offset ? self->data + offset : NULL;
}

/* The full table if there is one, else the dynamic one. */
static void find_symbols(file *self)
{
    const ElfW(Ehdr) *header = part_of(self, 0, sizeof *header);
    const ElfW(Shdr) *sections =
        header != NULL ? part_of(self, header->e_shoff, header->e_shnum * sizeof *sections) : NULL;
    for (size_t i = 0; sections != NULL && i < header->e_shnum; i++) {
        const ElfW(Shdr) *table = &sections[i];
        if ((table->sh_type != SHT_SYMTAB && (table->sh_type != SHT_DYNSYM || self->end != NULL)) ||
            table->sh_link >= header->e_shnum)
            continue;
        const ElfW(Shdr) *strings = &sections[table->sh_link];
        const ElfW(Sym) *symbols = part_of(self, table->sh_offset, table->sh_size);
        const char *names = part_of(self, strings->sh_offset, strings->sh_size);
        if (symbols == NULL || names == NULL || strings->sh_size == 0 ||
            names[strings->sh_size - 1] != '\0')
            continue;
        self->symbols = symbols;
        self->end = symbols + table->sh_size / sizeof *symbols;
        self->names = names;
        self->names_size = strings->sh_size;
    }
}

/* It lasts until another is asked for. */
static const file *file_at(uintptr_t address)
{
    static file latest;
    pl_image image = {.path = ""};
    if (pl_image_at(address, &image) && image.segments == latest.image.segments &&
        latest.data != NULL)
        return &latest;
    if (latest.data != NULL)
        munmap((void *)latest.data, latest.size);
    latest = (file){.image = image};
    int fd = open(pl_image_is_program(&image) ? "/proc/self/exe" : image.path,
                  O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat info;
    void *data = fd >= 0 && fstat(fd, &info) == 0
                     ? mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                     : MAP_FAILED;
    pl_close(&fd);
    if (data != MAP_FAILED) {
        latest.data = data;
        latest.size = (size_t)info.st_size;
        find_symbols(&latest);
    }
    return &latest;
}

static const char *name_of(const file *self, const ElfW(Sym) * symbol)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_shndx != SHN_UNDEF &&
                   symbol->st_name < self->names_size
               ? self->names + symbol->st_name
               : NULL;
}

static range extent_of(const file *self, const ElfW(Sym) * symbol)
{
    const uintptr_t start = self->image.bias + symbol->st_value;
    return (range){start, start + symbol->st_size};
}

static void fill_in(variable *made, const file *self, range at, const char *name)
{
    *made = (variable){.at = at, .file = base_name(self->image.path), .bias = self->image.bias};
    snprintf(made->name, sizeof made->name, "%s", name);
}

void verify_variable_at(uintptr_t address, variable *found)
{
    const file *self = file_at(address);
    fill_in(found, self, (range){address, (address | (sizeof address - 1)) + 1}, "");
    for (const ElfW(Sym) *symbol = self->symbols; symbol != self->end; symbol++)
        if (name_of(self, symbol) != NULL && holds(extent_of(self, symbol), address))
            fill_in(found, self, extent_of(self, symbol), name_of(self, symbol));
}

uintptr_t verify_guard_of(const variable *guarded)
{
    if (strncmp(guarded->name, "_Z", 2) != 0)
        return 0;
    if (strncmp(guarded->name, "_ZGV", 4) == 0)
        return guarded->at.start;
    const file *self = file_at(guarded->at.start);
    for (const ElfW(Sym) *symbol = self->symbols; symbol != self->end; symbol++) {
        const char *name = name_of(self, symbol);
        if (name != NULL && strncmp(name, "_ZGV", 4) == 0 &&
            strncmp(name + 4, guarded->name + 2, sizeof guarded->name - 3) == 0)
            return extent_of(self, symbol).start;
    }
    return 0;
}

static uintptr_t dynamic_value(const pl_image *image, int64_t tag)
{
    for (size_t i = 0; i < image->segment_count; i++)
        for (const ElfW(Dyn) *entry = (const void *)(image->bias + image->segments[i].p_vaddr);
             image->segments[i].p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
    return 0;
}

/* glibc relocates these in place, and musl does not. */
static uintptr_t dynamic_address(const pl_image *image, int64_t tag)
{
    const uintptr_t value = dynamic_value(image, tag);
    return value != 0 && value < image->bias ? value + image->bias : value;
}

static bool is_systems_symbol(const char *name)
{
    const uintptr_t original = (uintptr_t)dlsym(RTLD_NEXT, name);
    pl_image image;
    if (original != 0 && pl_image_at(original, &image))
        return is_system(image.path);
    /* This module does not itself link the mathematical and C++ libraries. */
    return strncmp(name, "_ZSt", 4) == 0 || strncmp(name, "_ZNSt", 5) == 0 ||
           strstr(name, "signgam") != NULL;
}

bool verify_is_linkers(uintptr_t address, range *extent)
{
    pl_image image;
    if (!pl_image_at(address, &image))
        return false;
    /* Lazy binding fills in this table. */
    const uintptr_t table = dynamic_address(&image, DT_PLTGOT);
    const size_t slots = 3 + dynamic_value(&image, DT_PLTRELSZ) / sizeof(ElfW(Rela));
    *extent = (range){table, table + slots * sizeof(uintptr_t)};
    if (table != 0 && holds(*extent, address))
        return true;
    /* A program has its own copy of each library's variable that it names, such as `timezone`. */
    const ElfW(Rela) *entries = (const void *)dynamic_address(&image, DT_RELA);
    const ElfW(Sym) *symbols = (const void *)dynamic_address(&image, DT_SYMTAB);
    const char *names = (const char *)dynamic_address(&image, DT_STRTAB);
    const size_t count = dynamic_value(&image, DT_RELASZ) / sizeof *entries;
    for (size_t i = 0; entries != NULL && symbols != NULL && names != NULL && i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(entries[i].r_info)];
        extent->start = image.bias + entries[i].r_offset;
        extent->end = extent->start + symbol->st_size;
        if (ELF64_R_TYPE(entries[i].r_info) == COPY_RELOCATION && holds(*extent, address))
            return is_systems_symbol(names + symbol->st_name);
    }
    return false;
}

/* NULL if it starts as zeros. */
static const unsigned char *first_value(const file *self, range at)
{
    for (size_t i = 0; i < self->image.segment_count; i++) {
        const ElfW(Phdr) *part = &self->image.segments[i];
        const uintptr_t offset = at.start - self->image.bias - part->p_vaddr;
        if (part->p_type == PT_LOAD && offset < part->p_filesz)
            return part_of(self, part->p_offset + offset, at.end - at.start);
    }
    return NULL;
}

/* How many bytes at `offset` are as the loader left them. */
UNCHECKED static size_t unchanged(const file *self, range at, const unsigned char *first,
                                  size_t offset)
{
    const uintptr_t address = at.start + offset;
    if (first != NULL && address % sizeof address == 0 && at.end - address >= sizeof address) {
        uintptr_t linked = 0;
        memcpy(&linked, first + offset, sizeof linked);
        if (*(const uintptr_t *)address == linked + self->image.bias)
            return sizeof address;
    }
    return *(const unsigned char *)address == (first != NULL ? first[offset] : 0);
}

/* Whether the name, or its outermost C++ namespace, is the implementation's. A sanitizer's runtime
 * brings hundreds of such variables into the program, and trying each would use up the time. */
static bool is_reserved(const char *name)
{
    if (strncmp(name, "_Z", 2) == 0) {
        name += 1 + strspn(name + 1, "ZNKL");
        name += strspn(name, "0123456789");
    }
    return strncmp(name, "__", 2) == 0;
}

void verify_changed_variables(range within, list *variables)
{
    const file *self = file_at(within.start);
    for (const ElfW(Sym) *symbol = self->symbols; symbol != self->end; symbol++) {
        const char *name = name_of(self, symbol);
        const range at = extent_of(self, symbol);
        range extent;
        if (name == NULL || !holds(within, at.start) || !verify_is_mapped(at) ||
            strncmp(name, "plait_task_of_", 14) == 0 || is_reserved(name))
            continue;
        const unsigned char *first = first_value(self, at);
        size_t offset = 0;
        for (size_t step = 1; step > 0 && offset < symbol->st_size; offset += step)
            step = unchanged(self, at, first, offset);
        if (offset < symbol->st_size && !verify_is_linkers(at.start, &extent))
            fill_in(&APPEND(variable, *variables), self, at, name);
    }
}

UNCHECKED void verify_reset(const variable *changed)
{
    const file *self = file_at(changed->at.start);
    const unsigned char *first = first_value(self, changed->at);
    for (size_t offset = 0; offset < changed->at.end - changed->at.start;) {
        const size_t step = unchanged(self, changed->at, first, offset);
        if (step == 0)
            ((unsigned char *)changed->at.start)[offset] = first != NULL ? first[offset] : 0;
        offset += pl_max(step, 1);
    }
}

const char *verify_describe(const variable *known)
{
    static char text[512];
    if (known->name[0] == '\0') {
        snprintf(text, sizeof text, "at %s+0x%jx", known->file,
                 (uintmax_t)(known->at.start - known->bias));
        return text;
    }
    /* Compilers add suffixes, such as a number for a function's static variable. */
    char name[sizeof known->name];
    snprintf(name, sizeof name, "%s", known->name);
    name[strcspn(name, "@")] = '\0';
    char *dot = strrchr(name, '.');
    if (dot != NULL && dot[1 + strspn(dot + 1, "0123456789")] == '\0')
        *dot = '\0';
    char *(*demangle)(const char *, char *, size_t *, int *) = NULL;
    void *symbol = strncmp(name, "_Z", 2) == 0 ? dlsym(RTLD_DEFAULT, "__cxa_demangle") : NULL;
    memcpy(&demangle, &symbol, sizeof demangle);
    char *plain = demangle != NULL ? demangle(name, NULL, NULL, &(int){0}) : NULL;
    snprintf(text, sizeof text, "`%.300s` (%s)", plain != NULL ? plain : name, known->file);
    free(plain);
    return text;
}
