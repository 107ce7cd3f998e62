#include "keeper/launch.h"

#include "base/error.h"
#include "base/shared.h"
#include "common/fd.h"
#include "common/image.h"
#include "common/linkage.h"
#include "keeper/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

/* Only words reach another machine, so they set the variables. Its $1 is our LD_LIBRARY_PATH, since
 * a program that is at the same path there needs its libraries from the same places. */
static const char agent_script[] =
    "[ -z \"$1\" ] || export LD_LIBRARY_PATH=\"$1${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}\"; shift; "
    "export " PL_WORKER_VARIABLE "=\"agent $$\"; exec \"$@\"";

typedef struct launch {
    plait_launch public;
    pl_forker *forker;
    pl_program program; /* as far as the launcher has no say in it */
    pl_streams *streams;
    bool local;
    bool called;
    pl_spawned spawned;
    int number;
} launch;

static bool is_local(const pl_launcher *launcher)
{
    return (launcher->plugin->launcher.flags & PLAIT_LAUNCH_LOCAL) != 0;
}

/* A program whose file was replaced can still start itself, by its link in /proc. */
static char *program_file(bool local)
{
    pl_image image = {.path = ""};
    pl_image_at(getauxval(AT_ENTRY), &image);
    struct stat named;
    struct stat running;
    if (!local || stat("/proc/self/exe", &running) != 0 ||
        (stat(image.path, &named) == 0 && named.st_dev == running.st_dev &&
         named.st_ino == running.st_ino))
        return strdup(image.path);
    char *link = NULL;
    return asprintf(&link, "/proc/%d/exe", (int)getpid()) >= 0 ? link : NULL;
}

static bool program_serves(void)
{
    static atomic_bool serves;
    if (!serves)
        serves = pl_symbol_is_used("plait_serve");
    return serves;
}

const char *pl_launch_shortfall(plait_fn *fn)
{
    pl_task_name task;
    if (!pl_task_describe(fn, &task))
        return NULL;
    if (task.library != NULL || task.is_plaits)
        return pl_worker_program() != NULL ? NULL
                                           : "cannot load a library's task where Plait is static";
    return program_serves() ? NULL
                            : "starts the program anew, so " PL_SERVE_ADVICE
                              "; or put the task in a shared library";
}

int pl_launcher_init(pl_launcher *launcher, const pl_plugin *plugin, const pl_task_name *task)
{
    *launcher = (pl_launcher){
        .plugin = plugin, .start_timeout = pl_scope_current()->core[PL_SET_START_TIMEOUT].seconds};
    launcher->loader = task->library != NULL ? pl_worker_program() : NULL;
    if (task->library != NULL)
        launcher->file = strdup(task->library);
    else if (task->is_plaits && !program_serves())
        launcher->file = strdup(pl_worker_program());
    else
        launcher->file = program_file(is_local(launcher));
    return launcher->file != NULL ? PLAIT_OK : pl_fail_memory();
}

void pl_launcher_free(pl_launcher *launcher)
{
    free(launcher->file);
}

static int begin_call(launch *self)
{
    if (self->called)
        return pl_fail(PLAIT_ESTATE, "a launcher may call `run` or `attach` only once for a start");
    self->called = true;
    return PLAIT_OK;
}

static size_t count_words(const char *const *words)
{
    size_t count = 0;
    while (words != NULL && words[count] != NULL)
        count++;
    return count;
}

static void spawn(void *argument)
{
    launch *self = argument;
    self->spawned = pl_child_spawn(&self->streams->child, &self->program);
    self->number = errno;
}

/* Makes the pipe of one of the child's standard streams. */
static bool add_pipe(int *ours, int *theirs, bool child_reads)
{
    int ends[2];
    if (!pl_pipe(ends, 0))
        return false;
    *ours = ends[child_reads];
    *theirs = ends[!child_reads];
    return true;
}

static int run_words(launch *self, char *const *words)
{
    pl_program *program = &self->program;
    pl_streams *streams = self->streams;
    program->argv = words;
    int code = PLAIT_OK;
    if (!self->local && !(add_pipe(&streams->to, &program->input_fd, true) &&
                          add_pipe(&streams->from, &program->output_fd, false) &&
                          add_pipe(&streams->errors, &program->error_fd, false)))
        code = pl_fail_errno(errno, "cannot make a pipe to \"%s\"", words[0]);
    if (code == PLAIT_OK)
        code = pl_forker_run(self->forker, spawn, self);
    if (code == PLAIT_OK && self->spawned == PL_NO_PROCESS)
        code = pl_fail_errno(self->number, "cannot start a worker process");
    else if (code == PLAIT_OK && self->spawned == PL_NO_PROGRAM)
        code =
            pl_fail(PLAIT_EBACKEND, "cannot run \"%s\": %s", words[0], pl_strerror(self->number));
    const int theirs[] = {program->input_fd, program->output_fd, program->error_fd};
    for (size_t i = 0; i < sizeof theirs / sizeof *theirs; i++)
        if (theirs[i] != 0 && !self->local)
            close(theirs[i]);
    return code;
}

static int run(plait_launch *public, const char *const *prefix, const char *const *command)
{
    launch *self = (launch *)public;
    int code = begin_call(self);
    if (code != PLAIT_OK)
        return code;
    const size_t before = count_words(prefix);
    const size_t count = before + count_words(command);
    if (count == 0)
        return pl_fail(PLAIT_EINVAL, "a launcher has given `run` no words");
    char **words = calloc(count + 1, sizeof *words);
    if (words == NULL)
        return pl_fail_memory();
    for (size_t i = 0; i < count; i++)
        words[i] = (char *)(i < before ? prefix[i] : command[i - before]);
    code = run_words(self, words);
    free(words);
    return code;
}

static int attach(plait_launch *public, int to, int from)
{
    launch *self = (launch *)public;
    int code = begin_call(self);
    if (code == PLAIT_OK && self->local)
        code = pl_fail(PLAIT_EINVAL, "a local launcher must call `run`, not `attach`");
    if (code == PLAIT_OK &&
        ((self->streams->to = fcntl(to, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0 ||
         (self->streams->from = fcntl(from, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0))
        code = pl_fail_errno(errno, "cannot take over a launcher's descriptors");
    if (from != to)
        pl_close(&from);
    pl_close(&to);
    return code;
}

/* `words` has room for the command after the `count` that it has. */
static int start(launch *self, const pl_launcher *launcher, const char **words, size_t count)
{
    if (launcher->loader != NULL)
        words[count++] = launcher->loader;
    words[count] = launcher->file;
    self->public.command = words;
    self->public.file = count;
    self->public.run = run;
    self->public.attach = attach;
    pl_streams *streams = self->streams;
    *streams = (pl_streams){.to = -1, .from = -1, .errors = -1};

    const char *name = launcher->plugin->plugin.name;
    const uint64_t mark = pl_error_mark();
    int code = launcher->plugin->launcher.start(&self->public);
    if (code != PLAIT_OK && pl_error_mark() == mark)
        code = pl_fail(PLAIT_EBACKEND, "launcher \"%s\" failed, and gave no reason", name);
    if (code == PLAIT_OK && streams->child.pid == 0 && streams->from < 0)
        code = pl_fail(
            PLAIT_EBACKEND,
            "launcher \"%s\" started nothing: it must return what `run` or `attach` does", name);
    if (code != PLAIT_OK) {
        pl_child_signal(&streams->child, SIGKILL);
        pl_child_collect(&streams->child);
        pl_close(&streams->to);
        pl_close(&streams->from);
        pl_close(&streams->errors);
    }
    return code;
}

int pl_launch_worker(const pl_launcher *launcher, pl_forker *forker, int channel, int bell,
                     const pl_tap *tap, pl_child *child)
{
    int fds[2 + PL_MOST_SHARED + 1] = {channel, bell};
    const size_t count = pl_shared_fds(fds + 2);
    char role[48];
    char memory[12 * (1 + PL_MOST_SHARED)];
    snprintf(role, sizeof role, "local %d %d %d", (int)getpid(), channel, bell);
    size_t size = (size_t)snprintf(memory, sizeof memory, "%d", (int)getpid());
    for (size_t i = 0; i < count; i++)
        size += (size_t)snprintf(memory + size, sizeof memory - size, " %d", fds[2 + i]);

    pl_streams streams;
    const char *const environment[] = {PL_WORKER_VARIABLE, role, PL_SHARED_VARIABLE, memory, NULL};
    launch self = {.public.host = launcher->plugin->plugin.name,
                   .forker = forker,
                   .program = {.environment = environment,
                               .orphan_signal = SIGKILL,
                               .only_fds = fds,
                               .output_fd = tap->theirs[0],
                               .error_fd = tap->theirs[1]},
                   .streams = &streams,
                   .local = true};
    const int code = start(&self, launcher, (const char *[3]){0}, 0);
    *child = streams.child;
    return code;
}

int pl_launch_agent(const pl_launcher *launcher, pl_forker *forker, const char *host,
                    pl_streams *streams)
{
    const char *libraries = secure_getenv("LD_LIBRARY_PATH");
    const char *words[8] = {"sh", "-c", agent_script, "sh", libraries != NULL ? libraries : ""};
    static const int no_fds[] = {0};
    /* Not SIGKILL, so that an agent that is our own child can end its items' programs. */
    launch self = {
        .public.host = host,
        .forker = forker,
        .program = {.grouping = PL_OWN_SESSION, .orphan_signal = SIGHUP, .only_fds = no_fds},
        .streams = streams};
    return start(&self, launcher, words, 5);
}
