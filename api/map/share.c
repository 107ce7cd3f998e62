/* plait_workers_share: leaves a file with a random name, and has every worker look for it. */
#include "base/error.h"
#include "common/hash.h"
#include "map/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static int plait_look_for_file(const plait_call *call)
{
    const int fd = open(call->arg, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    *(bool *)call->out = fd >= 0;
    if (fd >= 0)
        close(fd);
    return 0;
}
PLAIT_TASK(plait_look_for_file);

static int both(const plait_call *call)
{
    const bool *seen = call->in;
    *(bool *)call->out = seen[0] && seen[1];
    return 0;
}

static int ask_workers(const pl_buffer *file, int *shared)
{
    /* Static slices reach every worker that there is, up to the number of items. */
    PLAIT_SCOPE("schedule=static progress=off journal=");
    const pl_plan *plan = pl_plan_of(pl_scope_current());
    if (plan == NULL)
        return plait_last_error()->code;
    bool seen = false;
    const int code = plait_reduce(&(plait_job){.fn = plait_look_for_file,
                                               .combine = both,
                                               .count = plan->most,
                                               .out = &seen,
                                               .out_size = sizeof seen,
                                               .arg = file->data,
                                               .arg_size = file->size + 1,
                                               .label = "plait_workers_share"});
    *shared = seen;
    return code;
}

int plait_workers_share(const char *path, int *shared)
{
    if (path == NULL || shared == NULL)
        return pl_fail(PLAIT_EINVAL, "plait_workers_share: `path` or `shared` is NULL");
    *shared = 0;
    pl_buffer file = {0};
    pl_buffer_printf(&file, "%s/.plait-share-%016" PRIx64, path[0] != '\0' ? path : ".",
                     pl_random());
    const int fd =
        file.failed ? -1 : open(file.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    int code = PLAIT_OK;
    if (fd < 0) {
        code = pl_fail_errno(file.failed ? ENOMEM : errno, "cannot write in \"%s\"", path);
    } else {
        close(fd);
        code = ask_workers(&file, shared);
        unlink(file.data);
    }
    pl_buffer_free(&file);
    return code;
}
