#include "args.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SEGMENTS_UNDER_WAY = 4 };

typedef struct fetch {
    remote_conn *conn;
    remote_mapped_arg arg;
    char name[REMOTE_DIGEST_TEXT_MAX];
} fetch;

/* Maps the file, if it is the arg. */
static bool map_if_whole(fetch *self, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || (uint64_t)status.st_size != self->arg.size)
        return false;
    void *data = mmap(NULL, self->arg.size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return false;
    unsigned char digest[REMOTE_DIGEST_SIZE];
    if (remote_digest(digest, (plait_bytes){data, self->arg.size}) != PLAIT_OK ||
        memcmp(digest, self->arg.digest, sizeof digest) != 0) {
        munmap(data, self->arg.size);
        return false;
    }
    self->arg.data = data;
    return true;
}

static int store_segment(const fetch *self, int fd, uint64_t segment, const redisReply *reply)
{
    if (reply == NULL)
        return PLAIT_AGAIN;
    if (reply->type != REDIS_REPLY_STRING)
        return PLAIT_ENOTFOUND;
    if (reply->len != remote_segment_size(self->arg.size, segment))
        return remote_host->fail(PLAIT_EBACKEND, "a piece of it on the server has the wrong size");
    if (!pl_write_all(fd, reply->str, reply->len))
        return remote_host->fail(PLAIT_ESYSTEM, "cannot store it: %s", pl_strerror(errno));
    return PLAIT_OK;
}

static int download(fetch *self, int fd)
{
    remote_conn *conn = self->conn;
    const char *root = conn->config->server.root;
    const uint64_t segments = remote_segment_count(self->arg.size);
    remote_host->log(PLAIT_LOG_INFO, "fetching an arg of %zu bytes", self->arg.size);
    int code = PLAIT_OK;
    for (uint64_t segment = 0, asked = 0; code == PLAIT_OK && segment < segments; segment++) {
        for (; asked < segments && asked < segment + SEGMENTS_UNDER_WAY; asked++)
            remote_conn_send(conn, REMOTE_UNTAGGED, "HGET %sarg:%s %" PRIu64, root, self->name,
                             asked);
        remote_tag tag;
        redisReply *reply = remote_conn_await(conn, &tag, PLAIT_FOREVER, -1);
        code = store_segment(self, fd, segment, reply);
        remote_reply_free(reply);
    }
    remote_reply_free(remote_conn_finish(conn));
    if (code == PLAIT_OK && !map_if_whole(self, fd))
        code =
            remote_host->fail(PLAIT_EBACKEND, "it is damaged on the server, or too large to map");
    /* A damaged arg is removed, or it would fail every later job that has it. */
    if (code == PLAIT_EBACKEND) {
        remote_conn_send(conn, REMOTE_UNTAGGED, "UNLINK %sarg:%s", root, self->name);
        remote_reply_free(remote_conn_finish(conn));
    }
    return code;
}

static bool map_cached(fetch *self, int directory)
{
    const int fd =
        pl_fd_lift(openat(directory, self->name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    if (fd < 0)
        return false;
    const bool mapped = map_if_whole(self, fd);
    futimens(fd, NULL);
    close(fd);
    return mapped;
}

/* PLAIT_ESYSTEM if the cache is of no use. */
static int through_cache(fetch *self, int directory)
{
    if (map_cached(self, directory))
        return PLAIT_OK;
    char part[REMOTE_DIGEST_TEXT_MAX + 8];
    snprintf(part, sizeof part, "%s.part", self->name);
    const int fd = remote_cache_claim(directory, part, self->conn->config->times.timeout);
    const bool cached = map_cached(self, directory);
    if (fd < 0)
        return cached ? PLAIT_OK : PLAIT_ESYSTEM;
    const int code = cached ? PLAIT_OK : download(self, fd);
    if (!cached && code == PLAIT_OK && renameat(directory, part, directory, self->name) == 0)
        remote_cache_trim(directory, self->name);
    else
        unlinkat(directory, part, 0);
    /* Closing would not unlock it: the mapping keeps the file open. */
    flock(fd, LOCK_UN);
    close(fd);
    return code;
}

static int obtain(fetch *self)
{
    int directory = remote_cache_open();
    int code = directory < 0 ? PLAIT_ESYSTEM : through_cache(self, directory);
    pl_close(&directory);
    if (code != PLAIT_ESYSTEM)
        return code;
    const int fd = pl_fd_lift(memfd_create("plait-arg", MFD_CLOEXEC));
    if (fd < 0)
        return remote_host->fail(PLAIT_ESYSTEM, "cannot make room for it: %s", pl_strerror(errno));
    code = download(self, fd);
    close(fd);
    return code;
}

static int get_large(remote_args *args, remote_conn *conn, const remote_message *chunk)
{
    fetch wanted = {.conn = conn, .arg.size = (size_t)chunk->arg_size};
    memcpy(wanted.arg.digest, chunk->arg.data, REMOTE_DIGEST_SIZE);
    remote_digest_text(wanted.name, wanted.arg.digest);
    remote_mapped_arg *slot = args->mapped;
    for (; slot < args->mapped + REMOTE_ARGS_MAPPED; slot++)
        if (slot->size == wanted.arg.size &&
            memcmp(slot->digest, wanted.arg.digest, REMOTE_DIGEST_SIZE) == 0)
            break;
    if (slot < args->mapped + REMOTE_ARGS_MAPPED) {
        wanted.arg = *slot;
    } else {
        const int code = obtain(&wanted);
        if (code != PLAIT_OK)
            return code;
        if ((--slot)->data != NULL)
            munmap(slot->data, slot->size);
    }
    memmove(args->mapped + 1, args->mapped, (size_t)(slot - args->mapped) * sizeof *slot);
    args->mapped[0] = wanted.arg;
    return PLAIT_OK;
}

int remote_args_get(remote_args *args, remote_conn *conn, const remote_message *chunk,
                    plait_bytes *arg)
{
    if (remote_arg_is_inline(chunk->arg_size)) {
        memcpy(args->small, chunk->arg.data, chunk->arg.size);
        *arg = (plait_bytes){chunk->arg.size > 0 ? args->small : NULL, chunk->arg.size};
        return PLAIT_OK;
    }
    const int code = get_large(args, conn, chunk);
    *arg = (plait_bytes){args->mapped[0].data, args->mapped[0].size};
    return code;
}
