#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* One big file keeps every worker busy too. */
#define PIECE_SIZE INT64_C(1048576)

/* Room for one more element. Arrays double, so they are full when `count` is a power of two. */
static void *grow(void *array, size_t count, size_t size)
{
    return (count & (count - 1)) != 0 ? array : reallocarray(array, count ? 2 * count : 1, size);
}

static int add_file(wc_files *list, const char *name, wc_counts counts)
{
    wc_file *files = grow(list->files, list->file_count, sizeof *files);
    if (files == NULL)
        return ENOMEM;
    list->files = files;
    files[list->file_count] = (wc_file){.name = strdup(name), .counts = counts};
    return files[list->file_count++].name == NULL ? ENOMEM : 0;
}

static int add_piece(wc_files *list, const char *directory, const char *path,
                     const struct stat *info, int64_t offset)
{
    plait_bytes *pieces = grow(list->pieces, list->piece_count, sizeof *pieces);
    if (pieces == NULL)
        return ENOMEM;
    list->pieces = pieces;

    const size_t path_size = strlen(directory) + strlen(path) + sizeof "/";
    wc_piece *piece = malloc(sizeof *piece + path_size);
    if (piece == NULL)
        return ENOMEM;
    piece->offset = offset;
    piece->file_size = info->st_size;
    piece->file_time = info->st_mtime;
    piece->length = piece->file_size - offset > PIECE_SIZE ? PIECE_SIZE : -1;
    const int length =
        snprintf(piece->path, path_size, "%s%s%s", directory, *directory ? "/" : "", path);
    pieces[list->piece_count++] = (plait_bytes){piece, sizeof *piece + (size_t)length + 1};
    list->files[list->file_count - 1].piece_count++;
    return 0;
}

/* A pipe or a device means something only in this process, so it is counted here and now. So is a
 * file of no size: it is empty, or made up by the kernel as it is read. */
static int add_unsized(wc_files *list, const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return add_file(list, path, (wc_counts){.error = errno});
    const wc_counts counts = wc_count_fd(fd, -1);
    close(fd);
    return add_file(list, path, counts);
}

static int add_regular(wc_files *list, const char *directory, const char *path,
                       const struct stat *info)
{
    const int64_t size = info->st_size;
    if (size == 0)
        return add_unsized(list, path);
    int error = add_file(list, path, (wc_counts){0});
    for (int64_t offset = 0; error == 0 && offset < size; offset += PIECE_SIZE)
        error = add_piece(list, directory, path, info, offset);
    return error;
}

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int by_name(const struct dirent **left, const struct dirent **right)
{
    return strcmp((*left)->d_name, (*right)->d_name);
}

/* Links are followed, and pipes and devices read, only where the user `named` them. */
static int add_tree(wc_files *list, const char *directory, const char *path, bool named)
{
    struct stat info;
    if ((named ? stat(path, &info) : lstat(path, &info)) != 0)
        return add_file(list, path, (wc_counts){.error = errno});
    if (S_ISREG(info.st_mode))
        return add_regular(list, directory, path, &info);
    if (!S_ISDIR(info.st_mode))
        return named ? add_unsized(list, path) : 0;

    struct dirent **children = NULL;
    const int count = scandir(path, &children, is_child, by_name);
    if (count < 0)
        return add_file(list, path, (wc_counts){.error = errno});
    const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
    int error = 0;
    for (int i = 0; i < count; i++) {
        char *child = NULL;
        if (error == 0 && asprintf(&child, "%s%s%s", path, slash, children[i]->d_name) >= 0) {
            error = add_tree(list, directory, child, false);
            free(child);
        } else if (error == 0) {
            error = ENOMEM;
        }
        free(children[i]);
    }
    free(children);
    return error;
}

int wc_files_add(wc_files *list, char *path)
{
    if (strcmp(path, "-") == 0)
        return add_file(list, path, wc_count_fd(STDIN_FILENO, -1));
    /* Even when it leads to a regular file, /dev/stdin is another one in a worker. */
    if (strcmp(path, "/dev/stdin") == 0 || strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0)
        return add_unsized(list, path);

    /* Workers that were started elsewhere have their own working directory. */
    char *directory = path[0] == '/' ? strdup("") : getcwd(NULL, 0);
    if (directory == NULL)
        return errno;
    const int error = add_tree(list, directory, path, true);
    free(directory);
    return error;
}

void wc_files_free(wc_files *list)
{
    for (size_t i = 0; i < list->file_count; i++)
        free(list->files[i].name);
    for (size_t i = 0; i < list->piece_count; i++)
        free((void *)list->pieces[i].data);
    free(list->files);
    free(list->pieces);
}
