/* Whatever a journal's file holds, it can be listed, and a job runs on it. The input is tried as
 * damage to a real file, and then as the bodies of records with sound checksums, which chance would
 * never give. */
#include "journal/format.h"

#include "support/loopback.h"

#include <endian.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ITEMS 6U

static char directory[] = "/tmp/plait-fuzz-XXXXXX";
static pl_buffer genuine; /* the file of a real run, so that records can belong to its job */

static void require(bool condition)
{
    if (!condition)
        abort();
}

static int item(const plait_call *call)
{
    return plait_emit(call, (char[400]){0}, call->index * 70);
}
PLAIT_TASK(item);

static void run_job(size_t count, bool trusted)
{
    plait_bytes results[ITEMS] = {0};
    require(plait_map(&(plait_job){.fn = item, .count = count, .out_bytes = results}) == PLAIT_OK);
    for (size_t i = 0; trusted && i < count; i++)
        require(results[i].size == i * 70);
    plait_bytes_free(results, count);
}

static void empty_directory(pl_buffer *contents)
{
    char pattern[sizeof directory + 2];
    snprintf(pattern, sizeof pattern, "%s/*", directory);
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = contents != NULL ? fopen(found.gl_pathv[i], "re") : NULL;
        for (int byte; file != NULL && (byte = getc(file)) != EOF;)
            pl_buffer_add(contents, &(char){(char)byte}, 1);
        require((file == NULL || fclose(file) == 0) && unlink(found.gl_pathv[i]) == 0);
    }
    globfree(&found);
}

static void remove_directory(void)
{
    empty_directory(NULL);
    rmdir(directory);
}

static void look_at(const plait_journal_job *job, void *length)
{
    *(size_t *)length += strlen(job->kind) + strlen(job->task) + strlen(job->file) +
                         strlen(job->build) + (job->label != NULL ? strlen(job->label) : 0);
}

static void try_file(const pl_buffer *bytes, bool trusted)
{
    static unsigned long tries;
    char path[sizeof directory + 32];
    snprintf(path, sizeof path, "%s/%lu.journal", directory, tries++);
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    require(fd >= 0 && write(fd, bytes->data, bytes->size) == (ssize_t)bytes->size &&
            close(fd) == 0);
    size_t length = 0;
    uint64_t damaged = 0;
    require(plait_journal_list(directory, look_at, &length, &damaged) == PLAIT_OK);
    require(damaged <= bytes->size);
    run_job(ITEMS, trusted);
    empty_directory(NULL);
}

/* Each record takes a kind and a size from the input, and then its body. */
static void add_records(pl_buffer *file, pl_reader input)
{
    for (const unsigned char *head; (head = pl_read(&input, 2)) != NULL;) {
        const size_t size = head[1] < input.left ? head[1] : input.left;
        pl_buffer record = {0};
        pl_buffer_add(&record, (char[PL_HEAD_SIZE]){0}, PL_HEAD_SIZE);
        if (head[0] % 8 >= 4)
            pl_buffer_add_u64(&record, htole64(PL_JOURNAL_HEADER_SIZE));
        pl_buffer_add(&record, pl_read(&input, size), size);
        pl_record_seal(&record, head[0] % 4U + 1);
        pl_record_place(&record, file->size);
        pl_buffer_add(file, record.data, record.size);
        pl_buffer_free(&record);
    }
}

/* Waiting for the disk would take all the time. */
int fdatasync(int fildes)
{
    return fildes < 0;
}

int fsync(int fd)
{
    return fd < 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (genuine.size == 0) {
        require(mkdtemp(directory) != NULL && atexit(remove_directory) == 0);
        require(setenv("PLAIT_JOURNAL", directory, 1) == 0);
        require(plait_plugin_register(loopback_init) == PLAIT_OK);
        require(plait_push("backend=loopback workers=1") == PLAIT_OK);
        run_job(ITEMS / 2, true);
        empty_directory(&genuine);
    }
    pl_buffer file = {0};
    pl_buffer_add(&file, genuine.data, genuine.size);
    for (size_t i = 0; i + 2 < size && i < 12; i += 3) {
        const size_t place = ((size_t)data[i] << 8 | data[i + 1]) % file.size;
        file.data[place] =
            (char)(file.data[place] ^ (place < PL_JOURNAL_HEADER_SIZE ? 0 : data[i + 2]));
    }
    pl_buffer_add(&file, data, size);
    try_file(&file, true);

    file.size = 0;
    pl_buffer_add(&file, genuine.data, genuine.size);
    add_records(&file, (pl_reader){(const char *)data, size, false});
    try_file(&file, false);
    pl_buffer_free(&file);
    return 0;
}
