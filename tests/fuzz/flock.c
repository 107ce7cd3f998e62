/* Whatever a flock record holds, the next holder gets a token, or an error and an untouched file.
 */
#include "backends/flock/module.h"
#include "loader/loader.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define RECORD_SIZE 256U

const plait_host *flock_host = &pl_host;

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void take_over(const void *bytes, size_t size)
{
    record_file file = {.fd = memfd_create("record", 0), .opened = PLAIT_FOREVER};
    require(file.fd > 0 && write(file.fd, bytes, size) == (ssize_t)size);
    plait_lock_claim first = {.name = "/fuzz", .who = "the first"};
    plait_lock_claim second = {.name = "/fuzz", .who = "the second"};
    if (record_begin(&file, &first) == PLAIT_OK) {
        const int code = record_begin(&file, &second);
        require(first.token > 0 && code == (first.token < INT64_MAX ? PLAIT_OK : PLAIT_ELIMIT));
        require(code != PLAIT_OK || second.token > first.token);
    } else {
        char after[RECORD_SIZE];
        const size_t head = size < sizeof after ? size : sizeof after;
        require(pread(file.fd, after, head, 0) == (ssize_t)head && memcmp(after, bytes, head) == 0);
    }
    record_close(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    take_over(data, size);
    /* A record's exact size is hard to hit by chance. */
    char line[RECORD_SIZE];
    memset(line, ' ', sizeof line);
    memcpy(line, data, size < sizeof line ? size : sizeof line);
    line[RECORD_SIZE - 1] = '\n';
    take_over(line, sizeof line);
    return 0;
}
