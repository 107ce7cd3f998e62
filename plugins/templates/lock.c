/* example: a lock for Plait. It is an fcntl lock on a file, which holds the latest token.
 *
 * A lock backend only grants and releases. Waiting, deadlines and reentrancy are the host's. */
#include <plait/plugin.h>

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const plait_host *host;

static int fail(const char *name)
{
    /* After PLAIT_ENOTFOUND, the host makes the directory and asks again. */
    const int code = errno == ENOENT ? PLAIT_ENOTFOUND : PLAIT_ESYSTEM;
    return host->fail(code, "cannot lock %s: %s", name, strerror(errno));
}

/* The lock belongs to the open file, so threads exclude each other, and death frees it. */
static int set_lock(int fd, short type)
{
    struct flock whole = {.l_type = type};
    return fcntl(fd, F_OFD_SETLK, &whole);
}

/* Closing is not enough, since a forked child may share the open file. */
static void unlock(int fd)
{
    set_lock(fd, F_UNLCK);
    close(fd);
}

static int grant(plait_lock_claim *claim, int fd)
{
    if (set_lock(fd, F_WRLCK) != 0)
        return errno == EAGAIN || errno == EACCES ? PLAIT_ETIMEOUT : fail(claim->name);
    uint64_t token = 0;
    const ssize_t size = pread(fd, &token, sizeof token, 0);
    if (size > 0 && lseek(fd, 0, SEEK_END) != sizeof token)
        return host->fail(PLAIT_EINVAL, "%s is not a lock file", claim->name);
    token++;
    if (size < 0 || pwrite(fd, &token, sizeof token, 0) != sizeof token)
        return fail(claim->name);
    claim->token = token;
    claim->state = (void *)(intptr_t)fd;
    return PLAIT_OK;
}

static int acquire(plait_lock_claim *claim, double timeout)
{
    (void)timeout; /* This backend never blocks, so the host pauses and calls again. */
    plait_value sync;
    int code = host->setting("example.sync", &sync);
    if (code != PLAIT_OK)
        return code;
    const int flags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | (sync.integer ? O_DSYNC : 0);
    const int fd = open(claim->name, flags, 0666);
    if (fd < 0)
        return fail(claim->name);
    code = grant(claim, fd);
    if (code != PLAIT_OK)
        unlock(fd);
    return code;
}

static int release(plait_lock_claim *claim)
{
    unlock((int)(intptr_t)claim->state);
    return PLAIT_OK;
}

static const plait_lock_backend lock = {.size = sizeof lock,
                                        .extent = PLAIT_LOCK_HOST,
                                        .flags = PLAIT_LOCK_FILES,
                                        .acquire = acquire,
                                        .release = release};

static const plait_setting settings[] = {
    {"sync", PLAIT_SETTING_BOOLEAN, 0, "false", "Keep tokens rising after a power cut", NULL}, {0}};

static const plait_plugin plugin = {.size = sizeof plugin,
                                    .name = "example",
                                    .summary = "Locks on files, by fcntl",
                                    .settings = settings,
                                    .lock = &lock};

const plait_plugin *plait_plugin_init(const plait_host *given)
{
    host = given;
    return &plugin;
}
