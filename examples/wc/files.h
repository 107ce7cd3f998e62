/* Finding the files, and cutting them into the items of a map. */
#ifndef WC_FILES_H
#define WC_FILES_H

#include "count.h"

typedef struct wc_file {
    char *name;
    size_t piece_count; /* its pieces follow those of the file before */
    wc_counts counts;
} wc_file;

typedef struct wc_files {
    wc_file *files;
    size_t file_count;
    plait_bytes *pieces; /* each is a wc_piece */
    size_t piece_count;
} wc_files;

/* Adds `path`, or the regular files under it in order of name; links below it are not followed.
 * "-" is standard input. What cannot be read is added with its error. Returns 0, or an errno. */
int wc_files_add(wc_files *list, char *path);

void wc_files_free(wc_files *list);

#endif
