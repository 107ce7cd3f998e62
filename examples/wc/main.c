/* Counts the lines, words and bytes of every file under some paths, with one map. */
#include "files.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: wc [--total] [PATH...]\n"
    "Counts lines, words and bytes of every file under each PATH, as `LC_ALL=C wc` does.\n"
    "With no PATH, or for -, reads standard input. Set PLAIT_BACKEND to choose a backend.\n"
    "  -t, --total  print only the three sums\n";

static bool count_files(wc_files *list)
{
    wc_counts *results = calloc(list->piece_count + 1, sizeof *results);
    if (results == NULL) {
        perror("wc");
        return false;
    }
    const plait_job job = {.fn = wc_count_piece,
                           .count = list->piece_count,
                           .in_bytes = list->pieces,
                           .out = results,
                           .out_size = sizeof *results,
                           .label = "wc"};
    const bool ran = plait_map(&job) == PLAIT_OK;
    if (!ran)
        fprintf(stderr, "wc: %s\n", plait_last_error()->message);

    const wc_counts *next = results;
    for (size_t i = 0; ran && i < list->file_count; i++)
        for (size_t piece = 0; piece < list->files[i].piece_count; piece++)
            wc_append(&list->files[i].counts, next++);
    free(results);
    return ran;
}

/* A name must not start a line of its own, or talk to the terminal. */
static void print_name(FILE *out, const char *name)
{
    unsigned char before = 0;
    for (const unsigned char *at = (const unsigned char *)name; *at != '\0'; before = *at++) {
        const bool starts_c1 = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
        const bool ends_c1 = *at >= 0x80 && *at < 0xa0 && (before == 0xc2 || before < 0x80);
        if (*at < ' ' || *at == 0x7f || *at == '\\' || starts_c1 || ends_c1)
            fprintf(out, "\\%03o", *at);
        else
            putc(*at, out);
    }
}

static void print_counts(const wc_counts *counts, int width, const char *name)
{
    printf("%*" PRIu64 " %*" PRIu64 " %*" PRIu64 "%s", width, counts->lines, width, counts->words,
           width, counts->bytes, *name ? " " : "");
    print_name(stdout, name);
    putchar('\n');
}

static void complain(const char *name, int error)
{
    fputs("wc: ", stderr);
    print_name(stderr, name);
    fprintf(stderr, ": %s\n", strerror(error));
}

/* Returns whether every file could be read. */
static bool report(const wc_files *list, bool only_total)
{
    wc_counts total = {0};
    for (size_t i = 0; i < list->file_count; i++) {
        total.last = 0; /* no word spans two files */
        wc_append(&total, &list->files[i].counts);
    }
    const int width = only_total ? 1 : snprintf(NULL, 0, "%" PRIu64, total.bytes);
    for (size_t i = 0; i < list->file_count; i++) {
        const wc_file *file = &list->files[i];
        if (file->counts.error != 0)
            complain(file->name, file->counts.error);
        else if (!only_total)
            print_counts(&file->counts, width, file->name);
    }
    if (only_total || list->file_count != 1)
        print_counts(&total, width, only_total ? "" : "total");
    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("standard output", errno);
        return false;
    }
    return total.error == 0;
}

static bool add_paths(wc_files *list, char **paths)
{
    for (; *paths != NULL; paths++) {
        const int error = wc_files_add(list, *paths);
        if (error != 0) {
            complain(*paths, error);
            return false;
        }
    }
    return true;
}

int main(int argc, char **argv)
{
    wc_is_serving = plait_is_worker();
    if (wc_is_serving)
        return plait_serve();

    static const struct option options[] = {
        {"total", no_argument, NULL, 't'}, {"help", no_argument, NULL, 'h'}, {0}};
    bool only_total = false;
    for (int option; (option = getopt_long(argc, argv, "th", options, NULL)) != -1;) {
        if (option != 't') {
            fputs(usage, option == 'h' ? stdout : stderr);
            return option == 'h' ? 0 : 2;
        }
        only_total = true;
    }

    char dash[] = "-";
    char *standard_input[] = {dash, NULL};
    wc_files list = {0};
    const bool good = add_paths(&list, optind < argc ? argv + optind : standard_input) &&
                      count_files(&list) && report(&list, only_total);
    wc_files_free(&list);
    return good ? 0 : 1;
}
