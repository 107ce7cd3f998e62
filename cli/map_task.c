/* In the job's `arg`, each word of the command lies between a '+' and a NUL. Another NUL follows,
 * and then the caller's directory, which only tells one journalled job from another. */
#include "map.h"

#include "common/child.h"
#include "common/fd.h"
#include "common/hash.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORD '+'
#define PLACE "{}"
#define TASK_NAME "map"

/* The only command that this process runs, if it was started with one. */
static const char *own_arg;

const char *map_line_flaw(plait_bytes line)
{
    if (line.size > MAP_LONGEST_LINE)
        return "it is longer than an argument can be (131071 bytes)";
    if (line.size > 0 && memchr(line.data, '\0', line.size) != NULL)
        return "it holds a NUL byte, which an argument cannot; -0 makes those end lines";
    return NULL;
}

char **map_words(const char *arg, plait_bytes line)
{
    pl_buffer text = {0};
    size_t count = 0;
    for (const char *at = arg; at != NULL && *at++ == WORD; count++) {
        for (const char *place; (place = strstr(at, PLACE)) != NULL; at = place + strlen(PLACE)) {
            pl_buffer_add(&text, at, (size_t)(place - at));
            pl_buffer_add(&text, line.data, line.size);
        }
        pl_buffer_add(&text, at, strlen(at) + 1);
        at += strlen(at) + 1;
    }
    char **all = text.failed || count == 0 ? NULL : malloc((count + 1) * sizeof *all + text.size);
    if (all != NULL) {
        char *word = memcpy(all + count + 1, text.data, text.size);
        for (size_t i = 0; i < count; i++, word += strlen(word) + 1)
            all[i] = word;
        all[count] = NULL;
    }
    pl_buffer_free(&text);
    return all;
}

static int run_words(const plait_call *call, char *const *words)
{
    static int nothing = -1;
    if (nothing < 0 && (nothing = pl_fd_lift(open("/dev/null", O_RDONLY | O_CLOEXEC))) < 0)
        return plait_fail(call, "cannot open /dev/null: %s", strerror(errno));
    pl_child child;
    const pl_program program = {.argv = words, .orphan_signal = SIGKILL, .input_fd = nothing};
    if (pl_child_spawn(&child, &program) != PL_SPAWNED)
        return plait_fail(call, "cannot run \"%.200s\": %s", words[0], strerror(errno));
    const int status = pl_child_reap(&child);
    return status == 0 ? PLAIT_OK : plait_fail(call, "%.200s %s", words[0], pl_status_text(status));
}

/* A worker that has a command of its own takes nothing from `arg`, whoever may have sent that. */
static int run_line(const plait_call *call)
{
    const plait_bytes line = {call->in, call->in_size};
    const char *flaw = map_line_flaw(line);
    if (flaw != NULL)
        return plait_fail(call, "%s", flaw);
    char **words = map_words(own_arg != NULL ? own_arg : call->arg, line);
    if (words == NULL)
        return plait_fail(call, "out of memory");
    const int code = run_words(call, words);
    free(words);
    return code;
}

static char name[sizeof TASK_NAME "/" + 16] = TASK_NAME;
static plait_task task = {.fn = run_line, .name = name, .file = __FILE__};

const char *map_task_name(void)
{
    return name;
}

bool map_task_prepare(char *const *words, pl_buffer *arg, plait_job *job)
{
    bool placed = false;
    for (; *words != NULL; words++) {
        placed = placed || strstr(*words, PLACE) != NULL;
        pl_buffer_printf(arg, "%c%s%c", WORD, *words, '\0');
    }
    if (!placed)
        pl_buffer_printf(arg, "%c%s%c", WORD, PLACE, '\0');
    /* The variant takes the job to the pool that has this command. */
    snprintf(name, sizeof name, TASK_NAME "/%016" PRIx64, pl_hash(0, arg->data, arg->size));
    char directory[PATH_MAX];
    pl_buffer_printf(arg, "%c%s", '\0', getcwd(directory, sizeof directory) ? directory : "");
    if (arg->failed)
        return false;
    own_arg = arg->data;
    plait_task_add(&task);
    job->fn = run_line;
    job->arg = arg->data;
    job->arg_size = arg->size;
    return true;
}

void map_task_admit(void)
{
    /* With no transport listed, only a process that a launcher has started is a worker. */
    PLAIT_SCOPE("backend=serial");
    if (plait_is_worker())
        plait_task_add(&task);
}
