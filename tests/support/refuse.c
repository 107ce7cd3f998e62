/* refuse ENOSYS|EPERM CALL[,CALL...] PROGRAM [ARGUMENT...]
 *
 * Runs a program under a seccomp filter that fails those system calls, as an old kernel or a
 * container does. "recent" stands for those that Linux 4.18 lacks. Exits with 77 where no filter
 * can be set. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From 424 up, which came after Linux 4.18, x86-64 and aarch64 have the same numbers. */
static const struct {
    const char *name;
    unsigned number;
    unsigned short comparison;
} calls[] = {{"recent", 424, BPF_JGE},
             {"pidfd_send_signal", 424, BPF_JEQ},
             {"pidfd_open", 434, BPF_JEQ},
             {"clone3", 435, BPF_JEQ},
             {"close_range", 436, BPF_JEQ},
             {"kill", SYS_kill, BPF_JEQ},
             {"statx", SYS_statx, BPF_JEQ},
             {"madvise", SYS_madvise, BPF_JEQ},
             {"memfd_create", SYS_memfd_create, BPF_JEQ},
             {"timer_create", SYS_timer_create, BPF_JEQ},
             {"sched_getaffinity", SYS_sched_getaffinity, BPF_JEQ},
             {"sched_setaffinity", SYS_sched_setaffinity, BPF_JEQ},
             {"membarrier", SYS_membarrier, BPF_JEQ},
             {"getrandom", SYS_getrandom, BPF_JEQ}};
#define CALL_COUNT (sizeof calls / sizeof *calls)

static int refuse(size_t call, unsigned error)
{
    /* glibc 2.34 and later start no thread if clone3 gives EPERM, so containers give it ENOSYS. */
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | calls[call].comparison | BPF_K, calls[call].number, 0, 3),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 435, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0;
}

int main(int argc, char **argv)
{
    if (argc < 4 || (strcmp(argv[1], "ENOSYS") != 0 && strcmp(argv[1], "EPERM") != 0)) {
        fputs("usage: refuse ENOSYS|EPERM CALL[,CALL...] PROGRAM [ARGUMENT...]\n", stderr);
        return 2;
    }
    for (const char *name = strtok(argv[2], ","); name != NULL; name = strtok(NULL, ",")) {
        size_t call = 0;
        while (call < CALL_COUNT && strcmp(calls[call].name, name) != 0)
            call++;
        if (call == CALL_COUNT) {
            fprintf(stderr, "refuse: unknown call \"%s\"\n", name);
            return 2;
        }
        if (refuse(call, strcmp(argv[1], "EPERM") == 0 ? EPERM : ENOSYS) != 0) {
            perror("refuse: cannot set a seccomp filter");
            return 77;
        }
    }
    execvp(argv[3], argv + 3);
    perror(argv[3]);
    return 127;
}
