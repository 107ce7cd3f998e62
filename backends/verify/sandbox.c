/* A replay must not repeat what an item does to files, output, shared memory or other processes.
 * Where it can, such an act seems to succeed, so that the item goes on to its result. This guards
 * against accidents only. */
#include "module.h"

#include "common/fd.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's interface for filters. musl comes without its headers. */
typedef struct instruction {
    uint16_t code;
    uint8_t if_true;
    uint8_t if_false;
    uint32_t value;
} instruction;

enum { LOAD = 0x20, IF_EQUAL = 0x15, IF_ANY_BIT = 0x45, RETURN = 0x06, FILTER_MODE = 2 };
enum { ALLOW = 0x7fff0000, ERROR_NUMBER = 0x00050000, SUCCEED = ERROR_NUMBER };
/* Newer than some C libraries. They have these numbers on every processor. */
enum { IO_URING_SETUP = 425, OPENAT2 = 437, FCHMODAT2 = 452 };

// clang-format off
static const uint32_t feigned[] = {
#ifdef SYS_open
    SYS_creat, SYS_unlink, SYS_rename, SYS_mkdir, SYS_rmdir, SYS_link, SYS_symlink, SYS_mknod,
    SYS_chmod, SYS_chown, SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat,
#endif
    SYS_unlinkat, SYS_renameat, SYS_renameat2, SYS_mkdirat, SYS_linkat, SYS_symlinkat, SYS_mknodat,
    SYS_fchmod, SYS_fchmodat, FCHMODAT2, SYS_fchown, SYS_fchownat, SYS_utimensat, SYS_truncate,
    SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr,
    SYS_fsync, SYS_fdatasync, SYS_flock, SYS_kill, SYS_rt_sigqueueinfo, SYS_setsid, SYS_setpgid};

static const uint32_t refused[] = {
    SYS_socket, SYS_shmat, SYS_shmctl, SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_semop, SYS_semtimedop,
    SYS_semctl, SYS_mq_open, SYS_mq_unlink, SYS_mount, SYS_umount2, SYS_ptrace,
    SYS_process_vm_writev, IO_URING_SETUP, OPENAT2};
// clang-format on

static void emit(list *program, uint16_t code, uint8_t if_true, uint8_t if_false, uint32_t value)
{
    APPEND(instruction, *program) = (instruction){code, if_true, if_false, value};
}

static void answer(list *program, uint32_t call, uint32_t action)
{
    emit(program, IF_EQUAL, 0, 1, call);
    emit(program, RETURN, 0, 0, action);
}

static void answer_by_argument(list *program, uint32_t call, uint32_t argument, uint32_t bits,
                               uint32_t if_any, uint32_t if_none)
{
    emit(program, IF_EQUAL, 0, 4, call);
    emit(program, LOAD, 0, 0, 16 + 8 * argument);
    emit(program, IF_ANY_BIT, 0, 1, bits);
    emit(program, RETURN, 0, 0, if_any);
    emit(program, RETURN, 0, 0, if_none);
}

/* Opening a file for writing gives descriptor 0, which is /dev/null and cannot be closed. */
static bool filter_calls(void)
{
    const uint32_t writes = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;
    list program = {0};
    emit(&program, LOAD, 0, 0, 0);
    for (size_t i = 0; i < sizeof feigned / sizeof *feigned; i++)
        answer(&program, feigned[i], SUCCEED);
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++)
        answer(&program, refused[i], ERROR_NUMBER | ENOSYS);
#ifdef SYS_open
    answer_by_argument(&program, SYS_open, 1, writes, SUCCEED, ALLOW);
#endif
    answer_by_argument(&program, SYS_openat, 2, writes, SUCCEED, ALLOW);
    answer_by_argument(&program, SYS_close, 0, UINT32_MAX, ALLOW, SUCCEED);
    emit(&program, RETURN, 0, 0, ALLOW);
    const struct {
        unsigned short count;
        const void *instructions;
    } filter = {(unsigned short)(program.size / sizeof(instruction)), program.data};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, FILTER_MODE, &filter, 0, 0) == 0;
}

/* A file that can be read gets an offset of its own. Anything else becomes /dev/null. */
static void detach(int fd, int own, void *context)
{
    const int *null = context;
    struct stat info;
    if (fd == own || fd == *null || fstat(fd, &info) != 0)
        return;
    const int access = fcntl(fd, F_GETFL) & O_ACCMODE;
    int other = -1;
    if (fd > STDERR_FILENO && S_ISCHR(info.st_mode) && access == O_RDONLY && !isatty(fd))
        return;
    if (fd > STDERR_FILENO && access != O_WRONLY &&
        (S_ISREG(info.st_mode) || S_ISDIR(info.st_mode))) {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        other = open(path, O_RDONLY | O_CLOEXEC);
        lseek(other, lseek(fd, 0, SEEK_CUR), SEEK_SET);
    }
    dup3(other >= 0 ? other : *null, fd, fcntl(fd, F_GETFD) == FD_CLOEXEC ? O_CLOEXEC : 0);
    pl_close(&other);
}

static bool make_private(const mapping *shared)
{
    void *start = (void *)shared->at.start;
    const size_t size = shared->at.end - shared->at.start;
    const int flags = MAP_PRIVATE | MAP_NORESERVE;
    struct stat info;
    int fd = stat(shared->path, &info) == 0 && S_ISREG(info.st_mode)
                 ? open(shared->path, O_RDONLY | O_CLOEXEC)
                 : -1;
    const bool named = fd >= 0;
    char *own = mmap(NULL, size, PROT_READ | PROT_WRITE, named ? flags : flags | MAP_ANONYMOUS, fd,
                     named ? (off_t)shared->offset : 0);
    pl_close(&fd);
    if (own == MAP_FAILED)
        return false;
    /* Most of it has never been used, and reading that would allocate it. */
    const size_t page = (size_t)getpagesize();
    static list resident;
    resident.size = 0;
    if (!named && mincore(start, size, verify_grow(&resident, size / page)) != 0)
        return false;
    for (size_t i = 0; i < resident.size; i++)
        if ((resident.data[i] & 1) != 0)
            memcpy(own + i * page, (const char *)start + i * page, page);
    return mremap(own, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED;
}

bool verify_sandbox(const void *kept)
{
    int null = pl_fd_lift(open("/dev/null", O_RDWR | O_CLOEXEC));
    if (null < 0 || dup2(null, STDIN_FILENO) < 0 || !pl_each_number("/proc/self/fd", detach, &null))
        return false;
    const list *mappings = verify_mappings();
    EACH (const mapping, next, *mappings)
        if (next->shared && !holds(next->at, (uintptr_t)kept) && !make_private(next))
            return false;
    return setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0 && filter_calls();
}
