/* After pthread_exit in main, the library's idle threads must not keep the process alive. */
#include <plait.h>

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int rest(const plait_call *call)
{
    (void)call;
    return 0;
}

static void ignore(const plait_progress *progress, void *context)
{
    (void)progress, (void)context;
}

static void *map(void *unused)
{
    plait_push("backend=pthreads workers=4");
    if (plait_map(&(plait_job){.fn = rest, .count = 1000}) != PLAIT_OK ||
        plait_map(&(plait_job){.fn = rest, .count = 1000, .on_progress = ignore}) != PLAIT_OK)
        _exit(EXIT_FAILURE);
    return unused;
}

static int ends_by_itself(int on_main_thread)
{
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, NULL);
    const pid_t child = fork();
    if (child == 0) {
        pthread_t thread;
        if (on_main_thread)
            map(NULL);
        else if (pthread_create(&thread, NULL, map, NULL) != 0 || pthread_detach(thread) != 0)
            _exit(EXIT_FAILURE);
        pthread_exit(NULL);
    }
    if (child > 0 && sigtimedwait(&child_ended, NULL, &(struct timespec){.tv_sec = 60}) < 0)
        kill(child, SIGKILL);
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0;
}

int main(void)
{
    return ends_by_itself(1) && ends_by_itself(0) ? EXIT_SUCCESS : EXIT_FAILURE;
}
