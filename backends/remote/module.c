/* Small tools of the remote backend. */
#include "module.h"

#include <stdlib.h>
#include <string.h>

/* An empty queue gives back memory beyond this. */
#define QUEUE_KEPT ((size_t)8 << 20)

const plait_host *remote_host;

void remote_poll_until(struct pollfd *fds, size_t count, double deadline)
{
    pl_poll(fds, count, pl_sooner(deadline - remote_host->now(), 60));
}

size_t remote_label_size(const char *label)
{
    size_t size = label != NULL ? strnlen(label, REMOTE_LABEL_MAX - 1) : 0;
    while (size > REMOTE_LABEL_MAX - 4 && (label[size] & 0xc0) == 0x80)
        size--;
    return size;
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
    pl_buffer *buffer = &queue->bytes;
    if (size >= buffer->capacity - buffer->size && queue->start > 0) {
        memmove(buffer->data, remote_queue_front(queue), remote_queue_size(queue));
        buffer->size -= queue->start;
        queue->start = 0;
    }
    pl_buffer_add(buffer, bytes, size);
    return !buffer->failed;
}

void remote_queue_drop(remote_queue *queue, size_t size)
{
    queue->start += size;
    if (queue->start < queue->bytes.size)
        return;
    queue->start = queue->bytes.size = 0;
    if (queue->bytes.capacity > QUEUE_KEPT)
        remote_queue_free(queue);
}

void remote_queue_free(remote_queue *queue)
{
    pl_buffer_free(&queue->bytes);
    queue->start = 0;
}
