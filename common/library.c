#include "common/library.h"

#include "common/image.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool pl_library_path(uintptr_t address, char *path)
{
    pl_image image;
    if (!pl_image_at(address, &image) || pl_image_is_program(&image))
        return false;
    size_t used = 0;
    if (image.path[0] != '/') {
        if (getcwd(path, PATH_MAX - 1) == NULL)
            return false;
        used = strlen(path);
        path[used++] = '/';
    }
    const size_t size = strlen(image.path) + 1;
    if (size > PATH_MAX - used)
        return false;
    memcpy(path + used, image.path, size);
    return true;
}

bool pl_library_directory(char *directory)
{
    if (!pl_library_path((uintptr_t)pl_library_directory, directory))
        return false;
    char *slash = strrchr(directory, '/');
    slash[slash == directory] = '\0';
    return true;
}

bool pl_serve_program(uintptr_t in_libplait, char *path)
{
    static const char beside[] = "/plait/" PL_SERVE_PROGRAM;
    if (!pl_library_path(in_libplait, path) || strlen(path) + sizeof beside > PATH_MAX)
        return false;
    memcpy(strrchr(path, '/'), beside, sizeof beside);
    return true;
}

static const char *flaw_of(int fd)
{
    struct stat info;
    ElfW(Ehdr) header;
    if (fstat(fd, &info) != 0 || !S_ISREG(info.st_mode))
        return "it is not a regular file";
    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return "it is not a shared object";
    if (header.e_phentsize != sizeof(ElfW(Phdr)))
        return "it was built for another kind of machine";
    const size_t size = (size_t)info.st_size;
    ElfW(Phdr) parts[16];
    for (size_t i = 0; i < header.e_phnum; i++) {
        const size_t at_once = sizeof parts / sizeof *parts;
        const size_t wanted = header.e_phnum - i < at_once ? header.e_phnum - i : at_once;
        const ElfW(Phdr) *part = &parts[i % at_once];
        if (part == parts &&
            pread(fd, parts, wanted * sizeof *parts, (off_t)(header.e_phoff + i * sizeof *parts)) !=
                (ssize_t)(wanted * sizeof *parts))
            return "the file is cut short";
        if (part->p_type == PT_LOAD &&
            (part->p_offset > size || part->p_filesz > size - part->p_offset))
            return "the file is cut short";
    }
    return NULL;
}

const char *pl_library_flaw(const char *path)
{
    /* If it cannot be opened, dlopen will say why. */
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    const char *flaw = flaw_of(fd);
    close(fd);
    return flaw;
}
