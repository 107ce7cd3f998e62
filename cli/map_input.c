#include "map.h"

#include "common/fd.h"
#include "common/size.h"

#include <string.h>
#include <unistd.h>

/* It never blocks, since results must come out while the input pauses. */
static int refill(map_input *input)
{
    if (pl_poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) == 0)
        return PLAIT_AGAIN;
    const ssize_t size = read(STDIN_FILENO, input->bytes, sizeof input->bytes);
    if (size < 0)
        return errno == EINTR || errno == EAGAIN
                   ? PLAIT_AGAIN
                   : plait_fail(NULL, "cannot read standard input: %s", strerror(errno));
    input->at = 0;
    input->size = (size_t)size;
    input->ended = size == 0;
    return PLAIT_OK;
}

int map_input_next(map_input *input, plait_feed *feed)
{
    pl_buffer *line = &input->line;
    const char *end = NULL;
    while (end == NULL && !input->ended) {
        const int code = input->at == input->size ? refill(input) : PLAIT_OK;
        if (code != PLAIT_OK) {
            feed->fd = STDIN_FILENO;
            input->failed = code != PLAIT_AGAIN;
            return code;
        }
        const char *start = input->bytes + input->at;
        end = memchr(start, input->separator, input->size - input->at);
        const size_t size = end != NULL ? (size_t)(end - start) : input->size - input->at;
        pl_buffer_add(line, start, pl_min(size, MAP_LONGEST_LINE + 2 - line->size));
        input->at += size + (end != NULL);
    }
    if (line->failed)
        return plait_fail(NULL, "out of memory");
    if (end == NULL && line->size == 0)
        return PLAIT_END;
    feed->data = line->data;
    feed->size = line->size;
    if (input->separator == '\n' && line->size > 0 && line->data[line->size - 1] == '\r')
        feed->size--;
    line->size = 0;
    return PLAIT_OK;
}
