#include "actor.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

char lock_path[512];
char lock_parent[256];

void new_lock(void)
{
    static const char *top;
    static unsigned count;
    if (top == NULL)
        top = test_directory();
    snprintf(lock_parent, sizeof lock_parent, "%s/%u", top, count++);
    snprintf(lock_path, sizeof lock_path, "%s/cache", lock_parent);
    cr_assert_eq(chmod(top, 0755), 0);
    cr_assert_eq(mkdir(lock_parent, 0755), 0);
}

plait_lock *open_lock(void)
{
    plait_lock *lock = NULL;
    assert_ok(plait_lock_open(&lock, lock_path, PLAIT_REACH_CLUSTER));
    return lock;
}

static void note_trouble(const plait_error *why, void *context)
{
    actor *self = context;
    self->trouble = why->code;
    test_signal(&self->troubles);
}

static int acquire(actor *self, plait_lock *lock)
{
    const int code = plait_lock_acquire(lock, self->timeout);
    const char *takeover = code == PLAIT_OK ? plait_lock_takeover(lock) : NULL;
    self->token = plait_lock_token(lock);
    snprintf(self->takeover, sizeof self->takeover, "%s", takeover != NULL ? takeover : "");
    return code;
}

static int perform(actor *self, plait_lock *lock)
{
    if (self->deed == CHECK)
        return plait_lock_check(lock);
    if (self->deed == RELEASE)
        return plait_lock_release(lock);
    if (self->deed == BREAK)
        return plait_lock_break(lock);
    const int code = acquire(self, lock);
    if (code != PLAIT_OK || self->deed == ACQUIRE)
        return code;
    (void)plait_lock_check(lock);
    return plait_lock_release(lock);
}

static _Noreturn void act(actor *self, const char *settings, pid_t parent)
{
    plait_lock *lock = NULL;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent && getppid() != 0)
        _exit(1);
    the_shim = &self->shim;
    the_shim->wake = &self->events;
    test_push("lock.poll_max=5ms %s", settings);
    const int opened = plait_lock_open(&lock, lock_path, PLAIT_REACH_CLUSTER);
    if (opened == PLAIT_OK)
        plait_lock_on_trouble(lock, note_trouble, self);
    for (unsigned done = 0; test_await(&self->asked, done + 1); done++) {
        self->code = opened == PLAIT_OK ? perform(self, lock) : opened;
        snprintf(self->message, sizeof self->message, "%s", plait_last_error()->message);
        test_signal(&self->events);
    }
    _exit(0);
}

actor *actor_start(const char *settings, void (*prepare)(void))
{
    /* Loads the module now: another user may have no way into the build tree. */
    plait_value unused;
    assert_ok(plait_setting_get("dir.foreign_timeout", &unused));
    actor *self = test_shared(sizeof *self);
    const pid_t parent = getpid();
    const pid_t pid = fork();
    cr_assert_geq(pid, 0);
    if (pid == 0) {
        if (prepare != NULL)
            prepare();
        act(self, settings, parent);
    }
    self->pid = pid;
    return self;
}

actor *actor_holding(const char *settings, void (*prepare)(void))
{
    actor *holder = actor_start(settings, prepare);
    assert_deed(holder, ACQUIRE, PATIENT, PLAIT_OK);
    return holder;
}

void actor_ask(actor *self, deed what, double timeout)
{
    self->deed = what;
    self->timeout = timeout;
    self->code = -1;
    test_signal(&self->asked);
}

static void await_halt(const actor *self)
{
    siginfo_t info;
    cr_assert_eq(waitid(P_PID, (id_t)self->pid, &info, WEXITED | WSTOPPED | WNOWAIT), 0);
}

int actor_wait(actor *self)
{
    cr_assert(test_await(&self->events, ++self->events_seen), "the actor does not answer");
    if (self->shim.fault.signal == 0 || !shim_struck(&self->shim))
        return self->code;
    await_halt(self);
    shim_disarm(&self->shim);
    return -1;
}

int actor_do(actor *self, deed what, double timeout)
{
    actor_ask(self, what, timeout);
    return actor_wait(self);
}

void actor_signal(const actor *self, int signal)
{
    cr_assert_eq(kill(self->pid, signal), 0);
    if (signal != SIGCONT)
        await_halt(self);
}

void actor_end(actor *self)
{
    kill(self->pid, SIGKILL);
    cr_assert_eq(waitpid(self->pid, NULL, 0), self->pid);
    munmap(self, sizeof *self);
}

const char *path_of(const char *path)
{
    static char whole[1024];
    snprintf(whole, sizeof whole, "%s/%s", lock_parent, path);
    return whole;
}

void make_directory(const char *path)
{
    cr_assert_eq(mkdir(path_of(path), 0755), 0);
}

void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path_of(path), "we");
    cr_assert_not_null(file);
    fputs(text, file);
    cr_assert_eq(fclose(file), 0);
}

const char *read_file(const char *path)
{
    static char text[8192];
    FILE *file = fopen(path_of(path), "re");
    cr_assert_not_null(file, "%s is gone", path);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

bool exists(const char *path)
{
    struct stat info;
    return lstat(path_of(path), &info) == 0;
}

static char first_match[1024];

size_t count_matches(const char *pattern)
{
    glob_t found = {0};
    const size_t count = glob(path_of(pattern), 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    if (count > 0)
        snprintf(first_match, sizeof first_match, "%s", found.gl_pathv[0]);
    globfree(&found);
    return count;
}

const char *only_match(const char *pattern)
{
    cr_assert_eq(count_matches(pattern), 1, "%s should match one file", pattern);
    return first_match + strlen(lock_parent) + 1;
}

void assert_tidy(void)
{
    only_match("*");
    only_match("cache.plait/*");
    only_match("cache.plait/v1.*.*.[fl][re][ef][et]");
}
