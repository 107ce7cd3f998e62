/* The board. A worker that is the check's own process, or a fork of it, has it mapped already;
 * any other maps the file for each call. */
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static check_board *own;
static check_address own_address;

static check_board *map_file(const char *path, bool create)
{
    const int fd = open(path, O_RDWR | O_CLOEXEC | (create ? O_CREAT | O_EXCL : 0), 0600);
    if (fd < 0)
        return NULL;
    void *board = MAP_FAILED;
    if (!create || ftruncate(fd, sizeof(check_board)) == 0)
        board = mmap(NULL, sizeof(check_board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return board == MAP_FAILED ? NULL : board;
}

check_board *check_board_open(const check_address *address)
{
    if (own != NULL)
        return own;
    check_board *board = map_file(address->path, false);
    /* A mapping of a network file system is not coherent between machines. */
    char host[sizeof board->host] = "";
    gethostname(host, sizeof host - 1);
    if (board != NULL && strcmp(board->host, host) != 0) {
        check_board_close(board);
        return NULL;
    }
    return board;
}

void check_board_close(check_board *board)
{
    if (board != NULL && board != own)
        munmap(board, sizeof *board);
}

static int sees_board(const plait_call *call)
{
    check_board *board = check_board_open(call->arg);
    *(bool *)call->out = board != NULL;
    check_board_close(board);
    return 0;
}
CHECK_TASK(sees_board);

static void skip_if_out_of_reach(void)
{
    bool seen[64];
    const plait_job job = {.fn = sees_board,
                           .count = CHECK_COUNT(seen),
                           .out = seen,
                           .out_size = sizeof *seen,
                           .arg = &own_address,
                           .arg_size = sizeof own_address};
    REQUIRE_OK(plait_map(&job));
    if (memchr(seen, 0, sizeof seen) != NULL)
        check_skip("it needs workers on this machine");
}

check_board *check_board_new(check_address *address)
{
    if (own == NULL) {
        char *path = own_address.path;
        const int length = snprintf(path, sizeof own_address.path, "%s/board", check_directory());
        REQUIRE((size_t)length < sizeof own_address.path, "TMPDIR is too long");
        own = map_file(path, true);
        REQUIRE(own != NULL, "cannot map %s: %s", path, strerror(errno));
        gethostname(own->host, sizeof own->host - 1);
        own->patience = check_the.patience;
        if (check_has(CHECK_MAPS) && !check_has(CHECK_LOCAL))
            skip_if_out_of_reach();
    }
    const size_t kept = offsetof(check_board, started);
    memset((char *)own + kept, 0, sizeof *own - kept);
    if (address != NULL)
        *address = own_address;
    return own;
}
