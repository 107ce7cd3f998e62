#include "client.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

char lock_path[512];
char lock_parent[256];

void new_lock(void)
{
    snprintf(lock_parent, sizeof lock_parent, "%s", scratch_renew());
    snprintf(lock_path, sizeof lock_path, "%s/cache", lock_parent);
}

plait_lock *open_lock(void)
{
    plait_lock *lock = NULL;
    assert_ok(plait_lock_open(&lock, lock_path, PLAIT_REACH_CLUSTER));
    return lock;
}

static void note_trouble(const plait_error *why, void *context)
{
    client *self = context;
    self->trouble = why->code;
    test_signal(&self->troubles);
}

static int acquire(client *self, plait_lock *lock)
{
    const int code = plait_lock_acquire(lock, self->timeout);
    const char *takeover = code == PLAIT_OK ? plait_lock_takeover(lock) : NULL;
    self->token = plait_lock_token(lock);
    snprintf(self->takeover, sizeof self->takeover, "%s", takeover != NULL ? takeover : "");
    return code;
}

static int perform(client *self, plait_lock *lock)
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

static _Noreturn void act(client *self, const char *settings, pid_t parent)
{
    plait_lock *lock = NULL;
    die_with(parent);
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

client *client_start(const char *settings, void (*prepare)(void))
{
    /* Loads the module now: another user may have no way into the build tree. */
    plait_value unused;
    assert_ok(plait_setting_get("dir.foreign_timeout", &unused));
    client *self = test_shared(sizeof *self);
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

client *client_holding(const char *settings, void (*prepare)(void))
{
    client *holder = client_start(settings, prepare);
    assert_deed(holder, ACQUIRE, PATIENT, PLAIT_OK);
    return holder;
}

void client_ask(client *self, deed what, double timeout)
{
    self->deed = what;
    self->timeout = timeout;
    self->code = -1;
    test_signal(&self->asked);
}

static void await_halt(const client *self)
{
    siginfo_t info;
    cr_assert_eq(waitid(P_PID, (id_t)self->pid, &info, WEXITED | WSTOPPED | WNOWAIT), 0);
}

int client_wait(client *self)
{
    cr_assert(test_await(&self->events, ++self->events_seen), "the client does not answer");
    if (self->shim.fault.signal == 0 || !shim_struck(&self->shim))
        return self->code;
    await_halt(self);
    shim_disarm(&self->shim);
    return -1;
}

int client_do(client *self, deed what, double timeout)
{
    client_ask(self, what, timeout);
    return client_wait(self);
}

void client_signal(const client *self, int signal)
{
    cr_assert_eq(kill(self->pid, signal), 0);
    if (signal != SIGCONT)
        await_halt(self);
}

void client_end(client *self)
{
    child_end(self->pid, SIGKILL);
    munmap(self, sizeof *self);
}

static char first_match[1024];

size_t count_matches(const char *pattern)
{
    glob_t found = {0};
    const size_t count = glob(scratch_path(pattern), 0, NULL, &found) == 0 ? found.gl_pathc : 0;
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
