/* What a worker's two processes share. */
#include "worker.h"

#include <errno.h>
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

int rm_slate_new(rm_worker *worker)
{
    worker->slate = map_shared(sizeof *worker->slate);
    worker->desk = map_shared(rm_host->transport->desk_size);
    pthread_mutexattr_t attributes;
    if (worker->slate == NULL || worker->desk == NULL || pthread_mutexattr_init(&attributes) != 0)
        return rm_fail_memory();
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    const int number = pthread_mutex_init(&worker->slate->mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
    if (number != 0)
        return rm_host->fail(PLAIT_ESYSTEM, "cannot make a shared mutex: %s", strerror(number));
    return PLAIT_OK;
}

void rm_slate_free(rm_worker *worker)
{
    if (worker->slate != NULL)
        munmap(worker->slate, sizeof *worker->slate);
    if (worker->desk != NULL)
        munmap(worker->desk, rm_host->transport->desk_size);
}

void rm_slate_lock(rm_slate *slate)
{
    if (pthread_mutex_lock(&slate->mutex) == EOWNERDEAD)
        pthread_mutex_consistent(&slate->mutex);
}

void rm_slate_unlock(rm_slate *slate)
{
    pthread_mutex_unlock(&slate->mutex);
}

rm_note *rm_slate_note(rm_slate *slate, uint64_t caller, uint64_t session)
{
    for (size_t i = 0; i < slate->note_count && i < RM_NOTES_KEPT; i++)
        if (slate->notes[i].caller == caller && slate->notes[i].session == session)
            return &slate->notes[i];
    return NULL;
}

void rm_answer_with(rm_worker *worker, rm_kind kind, int code, const char *format, ...)
{
    rm_answer *answer = &worker->answer;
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
