/* What a worker's two processes share. */
#include "worker.h"

#include "common/mutex.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static void *map_shared(size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

int remote_shared_new(remote_worker *worker)
{
    worker->shared = map_shared(sizeof *worker->shared);
    worker->desk = map_shared(remote_host->transport->desk_size);
    if (worker->shared == NULL || worker->desk == NULL)
        return remote_fail_memory();
    remote_capture_open(&worker->capture);
    pl_mutex_init_robust(&worker->shared->mutex);
    return PLAIT_OK;
}

void remote_shared_free(remote_worker *worker)
{
    if (worker->shared != NULL && worker->desk != NULL)
        remote_capture_close(&worker->capture);
    if (worker->shared != NULL)
        munmap(worker->shared, sizeof *worker->shared);
    if (worker->desk != NULL)
        munmap(worker->desk, remote_host->transport->desk_size);
}

void remote_shared_lock(remote_shared *shared)
{
    if (pthread_mutex_lock(&shared->mutex) == EOWNERDEAD)
        pthread_mutex_consistent(&shared->mutex);
}

void remote_shared_unlock(remote_shared *shared)
{
    pthread_mutex_unlock(&shared->mutex);
}

remote_note *remote_shared_note(remote_shared *shared, uint64_t caller, uint64_t session)
{
    for (size_t i = 0; i < shared->note_count && i < REMOTE_NOTES_KEPT; i++)
        if (shared->notes[i].caller == caller && shared->notes[i].session == session)
            return &shared->notes[i];
    return NULL;
}

void remote_answer_with(remote_worker *worker, remote_kind kind, int code, const char *format, ...)
{
    remote_answer *answer = &worker->answer;
    const size_t named =
        (size_t)snprintf(answer->text, sizeof answer->text, "worker %s (pid %ld on %.64s) ",
                         worker->name, (long)worker->monitor, worker->host);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(answer->text + named, sizeof answer->text - named, format, arguments);
    va_end(arguments);
    answer->kind = kind;
    answer->code = code;
    answer->body = (plait_bytes){answer->text, strlen(answer->text)};
}
