/* A launcher is given a command of the check's own, which tells what has reached it. */
#include "check.h"

#include "common/fd.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_WORDS = 256, FILE_AT = 3 };

#define AWKWARD "two  words", "", "it's", "\"$HOME\"", "`id`;*", "back\\slash\\", "-n", "\xc3\xa9!"

/* It prints its process id and its words, each before a NUL, and then copies its input. */
static const char *const probe[] = {"sh",   "-c",    "printf '%s\\0' \"<$$>\" \"$@\"; exec cat",
                                    "file", AWKWARD, NULL};

typedef struct trial {
    plait_launch launch;
    unsigned calls;
    double spent; /* in `run` */
    pid_t process;
    int to;
    int from;
    char heard[1 << 14];
    size_t size;
} trial;

static char first_host[256];

static int add_host(plait_roster *roster, const char *host, unsigned workers)
{
    (void)roster, (void)workers;
    REQUIRE(!(check_the.plugin->launcher->flags & PLAIT_LAUNCH_LOCAL),
            "a local launcher added the host %s", host);
    if (first_host[0] == '\0')
        snprintf(first_host, sizeof first_host, "%s", host);
    return PLAIT_OK;
}

static int attach(plait_launch *launch, int to, int from)
{
    trial *self = (trial *)launch;
    REQUIRE(++self->calls == 1, "`start` called `run` or `attach` twice");
    self->to = to;
    self->from = from;
    return PLAIT_OK;
}

static int run(plait_launch *launch, const char *const *prefix, const char *const *command)
{
    trial *self = (trial *)launch;
    const double start = pl_now();
    const char *words[MOST_WORDS + 1];
    size_t count = 0;
    for (; prefix != NULL && *prefix != NULL && count < MOST_WORDS; prefix++)
        words[count++] = *prefix;
    for (; command != NULL && *command != NULL && count < MOST_WORDS; command++)
        words[count++] = *command;
    words[count] = NULL;
    int ends[2];
    REQUIRE(count > 0, "`run` was given no words");
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0, "cannot make a socket");
    attach(launch, ends[0], ends[0]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    const int number =
        posix_spawnp(&self->process, words[0], &actions, NULL, (char *const *)words, environ);
    REQUIRE(number == 0, "cannot run %s: %s", words[0], strerror(number));
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    self->spent = pl_now() - start;
    return PLAIT_OK;
}

/* Returns how long the launcher's callbacks took. */
static double begin(trial *self)
{
    const plait_launcher *launcher = check_the.plugin->launcher;
    plait_keeping keeping = {.size = sizeof keeping, .warm = 1, .idle = 60};
    const double start = pl_now();
    if (launcher->hosts != NULL)
        REQUIRE_OK(launcher->hosts(&(plait_roster){.add = add_host, .keeping = &keeping}));
    *self = (trial){.launch = {.host = first_host[0] != '\0' ? first_host : check_the.name,
                               .command = probe,
                               .file = FILE_AT,
                               .run = run,
                               .attach = attach}};
    REQUIRE_OK(launcher->start(&self->launch));
    REQUIRE(self->calls == 1, "`start` called neither `run` nor `attach`");
    return pl_now() - start - self->spent;
}

static void end(trial *self)
{
    if (self->from != self->to)
        close(self->from);
    close(self->to);
    if (self->process > 0 && kill(self->process, SIGKILL) == 0)
        waitpid(self->process, NULL, 0);
}

/* Whatever else is printed does no harm. */
static bool hears(trial *self, const void *wanted, size_t size)
{
    const double deadline = pl_now() + check_the.patience;
    while (memmem(self->heard, self->size, wanted, size) == NULL) {
        struct pollfd fd = {.fd = self->from, .events = POLLIN};
        if (pl_now() > deadline)
            return false;
        if (pl_poll(&fd, 1, deadline - pl_now()) <= 0)
            continue;
        if (self->size == sizeof self->heard) {
            self->size /= 2;
            memmove(self->heard, self->heard + self->size, self->size);
        }
        const ssize_t got =
            read(self->from, self->heard + self->size, sizeof self->heard - self->size);
        if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN))
            return false;
        self->size += got > 0 ? (size_t)got : 0;
    }
    return true;
}

static void await_words(trial *self)
{
    char wanted[256] = ">";
    size_t size = 2;
    for (const char *const *word = probe + FILE_AT + 1; *word != NULL; word++)
        size += (size_t)sprintf(wanted + size, "%s", *word) + 1;
    REQUIRE(hears(self, wanted, size), "the command's words did not arrive as they were");
}

static void words(void)
{
    trial self;
    begin(&self);
    await_words(&self);
    end(&self);
}

static void streams(void)
{
    /* Every byte, and then what ends a terminal's input, and a session of ssh. */
    char bytes[256 + 8] = {[256] = '\r', '\n', 4, '\n', '~', '.', '\n', '!'};
    for (int i = 0; i < 256; i++)
        bytes[i] = (char)i;
    signal(SIGPIPE, SIG_IGN);
    trial self;
    begin(&self);
    await_words(&self);
    REQUIRE(pl_write_all(self.to, bytes, sizeof bytes) && hears(&self, bytes, sizeof bytes),
            "the command's streams did not carry every byte as it was, and at once");
    end(&self);
}

static void prompt(void)
{
    double seconds = PLAIT_FOREVER;
    for (int try = 0; try < 3 && seconds > 0.1; try++) {
        trial self;
        seconds = begin(&self);
        end(&self);
    }
    REQUIRE(seconds <= 0.1, "`hosts` and `start` took %.2f s", seconds);
}

static void local(void)
{
    trial self;
    begin(&self);
    await_words(&self);
    char id[32];
    const size_t size = (size_t)snprintf(id, sizeof id, "<%ld>", (long)self.process);
    REQUIRE(memmem(self.heard, self.size, id, size) != NULL,
            "the command did not run in the process that `run` made");
    end(&self);
}

const check check_launchers[] = {
    {"launcher/words", CHECK_LAUNCHER, words, "it starts the command once, with its very words"},
    {"launcher/streams", CHECK_LAUNCHER, streams, "the command's streams carry any bytes"},
    {"launcher/prompt", CHECK_LAUNCHER, prompt, "it does not wait for another machine"},
    {"launcher/local", CHECK_LAUNCHER | CHECK_NEAR, local, "a local one adds no process"},
    {0}};
