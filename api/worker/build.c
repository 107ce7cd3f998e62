#include "worker/build.h"

#include "common/fd.h"
#include "common/hash.h"
#include "common/size.h"
#include "trace/record.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

static bool matches(const char *text, const char *const *patterns)
{
    while (*patterns != NULL && fnmatch(*patterns, text, FNM_PATHNAME) != 0)
        patterns++;
    return *patterns != NULL;
}

/* Plait, the C library and the compilers' runtimes are never the program's, wherever they lie. */
static bool is_runtime(const char *name)
{
    static const char *const runtimes[] = {
        "libplait.so*",    "libplait-loop.so*", "libc.so*",
        "libc.musl-*",     "ld-*.so*",          "libm.so*",
        "libmvec.so*",     "libdl.so*",         "librt.so*",
        "libpthread.so*",  "libutil.so*",       "libresolv.so*",
        "libgcc_s.so*",    "libatomic.so*",     "libstdc++.so*",
        "libc++.so*",      "libc++abi.so*",     "libunwind.so*",
        "libgfortran.so*", "libquadmath.so*",   "libgomp.so*",
        "libomp.so*",      "libiomp5.so*",      "lib[alt]san.so*",
        "libubsan.so*",    "libclang_rt.*",     NULL};
    return matches(base_name(name), runtimes);
}

/* A directory below one of these is some program's private one. */
static bool is_in_system_directory(const char *path)
{
    static const char *const places[] = {"/lib", "/lib64", "/lib/*-linux-*", NULL};
    char directory[PATH_MAX];
    char real[PATH_MAX];
    snprintf(directory, sizeof directory, "%.*s", (int)(base_name(path) - path), path);
    if (realpath(directory, real) == NULL)
        return false;
    char *variant = strstr(real, "/glibc-hwcaps/");
    if (variant != NULL)
        *variant = '\0';
    return matches(strncmp(real, "/usr/", 5) == 0 ? real + 4 : real, places);
}

static bool is_own(const pl_image *library)
{
    const char *needed;
    for (size_t i = 0; (needed = pl_image_needs(library, i)) != NULL; i++)
        if (fnmatch("libplait.so*", needed, 0) == 0)
            return true;
    return !is_in_system_directory(library->path);
}

static const void *contents(const ElfW(Phdr) * segment, const void *context)
{
    return (const void *)(((const pl_image *)context)->bias + segment->p_vaddr);
}

static pl_identity identify(const pl_image *image)
{
    return pl_identify(image->segments, image->segment_count, contents, image);
}

/* Data that cannot be read is given a number that matches no other process's. */
static uint64_t hash_from_file(uint64_t hash, int fd, const ElfW(Phdr) * segment)
{
    char piece[4096];
    for (size_t at = 0; at < segment->p_filesz; at += sizeof piece) {
        const size_t size = pl_min(sizeof piece, segment->p_filesz - at);
        if (PL_RETRY(pread(fd, piece, size, (off_t)(segment->p_offset + at))) != (ssize_t)size)
            return pl_random();
        hash = pl_hash(hash, piece, size);
    }
    return hash;
}

/* Without a build id the contents stand in. Only the file still has the variables' first values. */
static uint64_t hash_object(uint64_t hash, const pl_image *image)
{
    const pl_identity identity = identify(image);
    if (identity.strong)
        return pl_hash(hash, identity.bytes, identity.size);
    int fd = pl_image_open(image);
    for (size_t i = 0; i < image->segment_count; i++) {
        const ElfW(Phdr) *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD)
            hash = hash_from_file(hash, fd, segment);
    }
    pl_close(&fd);
    return hash;
}

static bool is_among(const pl_image *image, const pl_image *images, size_t count)
{
    while (count > 0 && images[count - 1].segments != image->segments)
        count--;
    return count > 0;
}

/* Follows what objects link, and not what is loaded, which differs between a caller and a worker.
 */
static size_t gather(pl_image *own, size_t room)
{
    size_t count = 1;
    for (size_t at = 0; at < count; at++) {
        const char *name;
        for (size_t i = 0; count < room && (name = pl_image_needs(&own[at], i)) != NULL; i++)
            if (!is_runtime(name) && pl_image_named(name, &own[count]) &&
                !is_among(&own[count], own, count) && is_own(&own[count]))
                count++;
    }
    return count;
}

void pl_build_name(const pl_image *image, char build[PL_BUILD_SIZE])
{
    const size_t room = pl_image_count() + 1;
    pl_image own[room];
    own[0] = *image;
    const size_t count = gather(own, room);

    /* An object that stands alone goes by its build id, as it does in every release. */
    const pl_identity identity = identify(image);
    if (count == 1 && identity.strong) {
        for (size_t i = 0; i < identity.size; i++)
            snprintf(build + 2 * i, 3, "%02x", identity.bytes[i]);
        return;
    }
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        hash = hash_object(hash, &own[i]);
    snprintf(build, PL_BUILD_SIZE, "%016" PRIx64, hash);
}
