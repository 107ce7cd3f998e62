#include "base/error.h"

#include "base/thread.h"
#include "common/buffer.h"

#include <stdlib.h>
#include <string.h>

typedef struct counted_error {
    plait_error error;
    atomic_size_t references; /* 0 for a static one */
    char *_Atomic trace_text;
    size_t trace_size;
    char bytes[]; /* the trace, then the message */
} counted_error;

static counted_error no_error = {.error = {.index = PLAIT_NO_INDEX, .message = "success"}};
static counted_error no_memory = {
    .error = {.code = PLAIT_ENOMEM, .index = PLAIT_NO_INDEX, .message = "out of memory"}};

static counted_error *counted(const plait_error *error)
{
    return (counted_error *)error;
}

static bool is_counted(const plait_error *error)
{
    return error != NULL && error != &no_error.error && error != &no_memory.error;
}

const plait_error *plait_error_keep(const plait_error *error)
{
    if (is_counted(error))
        atomic_fetch_add_explicit(&counted(error)->references, 1, memory_order_relaxed);
    return error;
}

void plait_error_free(const plait_error *error)
{
    if (is_counted(error) && atomic_fetch_sub(&counted(error)->references, 1) == 1) {
        free(counted(error)->trace_text);
        free(counted(error));
    }
}

const plait_error *pl_error_newv(const plait_error *like, plait_bytes trace, const char *format,
                                 va_list arguments)
{
    pl_buffer text = {0};
    pl_buffer_vprintf(&text, format, arguments);
    if (!text.failed && pl_printable_prefix(text.data, text.size) < text.size) {
        pl_buffer raw = text;
        text = (pl_buffer){0};
        /* Drop a final newline, which users add out of habit from printf. */
        pl_buffer_add_printable(&text, raw.data, raw.size - (raw.data[raw.size - 1] == '\n'));
        pl_buffer_free(&raw);
    }
    counted_error *made = text.failed ? NULL : malloc(sizeof *made + trace.size + text.size + 1);
    if (made != NULL) {
        made->error = *like;
        made->error.message = memcpy(made->bytes + trace.size, text.data, text.size + 1);
        atomic_init(&made->references, 1);
        atomic_init(&made->trace_text, NULL);
        made->trace_size = trace.size;
        if (trace.size > 0)
            memcpy(made->bytes, trace.data, trace.size);
    }
    pl_buffer_free(&text);
    return made != NULL ? &made->error : &no_memory.error;
}

const plait_error *pl_error_new(const plait_error *like, plait_bytes trace, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const plait_error *error = pl_error_newv(like, trace, format, arguments);
    va_end(arguments);
    return error;
}

plait_bytes pl_error_raw_trace(const plait_error *error)
{
    return (plait_bytes){counted(error)->bytes, counted(error)->trace_size};
}

const plait_error *pl_error_for_item(const plait_error *error, size_t offset)
{
    if (offset == 0 || error->index == PLAIT_NO_INDEX)
        return plait_error_keep(error);
    plait_error like = *error;
    like.index += offset;
    return pl_error_new(&like, pl_error_raw_trace(error), "%s", error->message);
}

char *_Atomic *pl_error_trace_text(const plait_error *error)
{
    return &counted(error)->trace_text;
}

const plait_error *plait_last_error(void)
{
    return pl_self.error != NULL ? pl_self.error : &no_error.error;
}

void pl_error_keep_first(const plait_error **first, const plait_error *error)
{
    if (*first == NULL)
        *first = error;
    else
        plait_error_free(error);
}

void pl_error_clear(void)
{
    pl_error_restore(NULL);
}

int pl_fail_taking(const plait_error *error)
{
    pl_error_restore(error);
    pl_self.errors++;
    pl_mark_dirty();
    pl_at_thread_exit(PL_EXIT_ERROR, pl_error_clear);
    return error->code;
}

void pl_error_restore(const plait_error *saved)
{
    plait_error_free(pl_self.error);
    pl_self.error = saved;
}

const plait_error *pl_error_save(void)
{
    return plait_error_keep(pl_self.error);
}

int pl_fail_with(const plait_error *error)
{
    return pl_fail_taking(plait_error_keep(error));
}

const plait_error *pl_error_no_memory(void)
{
    return &no_memory.error;
}

int pl_fail_memory(void)
{
    return pl_fail_taking(&no_memory.error);
}

int pl_fail(int code, const char *format, ...)
{
    const plait_error like = {.code = code, .index = PLAIT_NO_INDEX};
    va_list arguments;
    va_start(arguments, format);
    const plait_error *error = pl_error_newv(&like, (plait_bytes){0}, format, arguments);
    va_end(arguments);
    return pl_fail_taking(error);
}

int plait_error_set(int code, const char *format, ...) __attribute__((alias("pl_fail")));

uint64_t pl_error_mark(void)
{
    return pl_self.errors;
}

const plait_error *pl_error_of_callback(uint64_t mark, int value, const char *what)
{
    const plait_error like = {.code = PLAIT_EFAILED, .value = value, .index = PLAIT_NO_INDEX};
    const plait_error *cause = pl_self.errors != mark ? pl_self.error : NULL;
    if (cause == NULL)
        return pl_error_new(&like, (plait_bytes){0}, "%s failed: it returned %d", what, value);
    return pl_error_new(&like, pl_error_raw_trace(cause), "%s failed: %s", what, cause->message);
}

const char *plait_code_name(int code)
{
#define NAME(name, number, text) [number] = #name,
    static const char *const names[] = {PLAIT_CODES(NAME)};
    return (size_t)code < sizeof names / sizeof *names ? names[code] : "unknown code";
}

const char *plait_code_text(int code)
{
#define TEXT(name, number, text) [number] = (text),
    static const char *const texts[] = {PLAIT_CODES(TEXT)};
    return (size_t)code < sizeof texts / sizeof *texts ? texts[code] : "unknown code";
}
