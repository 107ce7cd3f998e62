/* Small tools of the remote backend. */
#include "module.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

/* An empty queue gives back memory beyond this. */
#define QUEUE_KEPT ((size_t)8 << 20)

const plait_host *remote_host;

void remote_poll_until(struct pollfd *fds, size_t count, double deadline)
{
    const double left = remote_min(deadline - remote_host->now(), 60);
    if (poll(fds, count, left > 0 ? (int)remote_ms(left) : 0) < 0)
        for (size_t i = 0; i < count; i++)
            fds[i].revents = 0;
}

int remote_new_id(uint64_t *id)
{
    if (getentropy(id, sizeof *id) != 0)
        return remote_host->fail(PLAIT_ESYSTEM, "cannot get random bytes: %s", strerror(errno));
    *id |= 1;
    return PLAIT_OK;
}

bool remote_parse_id(const char *text, uint64_t *id)
{
    if (text == NULL || strspn(text, "0123456789abcdef") != REMOTE_ID_MAX - 1 ||
        text[REMOTE_ID_MAX - 1] != '\0')
        return false;
    *id = strtoull(text, NULL, 16);
    return true;
}

bool remote_grow(void *array_pointer, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity)
        return true;
    void *array;
    memcpy(&array, array_pointer, sizeof array);
    array = reallocarray(array, count * 2 + 8, size);
    if (array == NULL)
        return false;
    memcpy(array_pointer, &array, sizeof array);
    *capacity = count * 2 + 8;
    return true;
}

bool remote_queue_add(remote_queue *queue, const void *bytes, size_t size)
{
    if (size == 0)
        return true;
    if (size > queue->capacity - queue->end && queue->start > 0) {
        memmove(queue->data, remote_queue_front(queue), remote_queue_size(queue));
        queue->end -= queue->start;
        queue->start = 0;
    }
    if (size > queue->capacity - queue->end) {
        const size_t capacity = queue->end + size + (queue->end + size) / 2 + 1024;
        unsigned char *data = realloc(queue->data, capacity);
        if (data == NULL)
            return false;
        queue->data = data;
        queue->capacity = capacity;
    }
    memcpy(queue->data + queue->end, bytes, size);
    queue->end += size;
    return true;
}

void remote_queue_drop(remote_queue *queue, size_t size)
{
    queue->start += size;
    if (queue->start < queue->end)
        return;
    queue->start = queue->end = 0;
    if (queue->capacity > QUEUE_KEPT)
        remote_queue_free(queue);
}

void remote_queue_free(remote_queue *queue)
{
    free(queue->data);
    *queue = (remote_queue){0};
}
