#include "support/board.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

notice_board *board;

void board_open(const char *path)
{
    if (path == NULL) {
        board = test_shared(sizeof *board);
        return;
    }
    const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    CHECK(fd >= 0 && ftruncate(fd, sizeof *board) == 0);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(board != MAP_FAILED);
    close(fd);
}
