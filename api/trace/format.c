/* Turns a trace's records into text. */
#include "trace/trace.h"

#include "base/error.h"
#include "base/global.h"
#include "common/buffer.h"
#include "trace/file.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Present if the program uses C++. */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status)
    __attribute__((weak));

typedef struct object {
    pl_identity identity;
    char path[UINT8_MAX + 1];
} object;

/* Many items fail in the same few places, and a look-up reads a file. */
#define REMEMBERED 251
static struct memo {
    pl_identity identity;
    uint64_t address;
    char *text;
} memos[REMEMBERED];

static bool recall(pl_buffer *text, const pl_identity *identity, uint64_t address)
{
    const struct memo *memo = &memos[address % REMEMBERED];
    pl_global_lock(PL_GLOBAL_TRACE);
    const bool known = memo->text != NULL && memo->address == address &&
                       pl_identity_equal(&memo->identity, identity);
    if (known)
        pl_buffer_add(text, memo->text, strlen(memo->text));
    pl_global_unlock(PL_GLOBAL_TRACE);
    return known;
}

static void remember(const char *text, const pl_identity *identity, uint64_t address)
{
    struct memo *memo = &memos[address % REMEMBERED];
    pl_global_lock(PL_GLOBAL_TRACE);
    free(memo->text);
    *memo = (struct memo){*identity, address, strdup(text)};
    pl_global_unlock(PL_GLOBAL_TRACE);
}

/* Adds "function (file". */
static void begin_line(pl_buffer *text, const char *function, const char *path)
{
    int status = 0;
    char *demangled = __cxa_demangle != NULL && strncmp(function, "_Z", 2) == 0
                          ? __cxa_demangle(function, NULL, NULL, &status)
                          : NULL;
    if (demangled != NULL)
        pl_buffer_add_printable(text, demangled, strlen(demangled));
    else /* without a compiler's suffix, as in parse.cold, or a symbol's version */
        pl_buffer_add_printable(text, function, strcspn(function, ".@"));
    free(demangled);

    const char *slash = strrchr(path, '/');
    const char *name = slash != NULL ? slash + 1 : path;
    pl_buffer_add(text, " (", 2);
    pl_buffer_add_printable(text, name, strlen(name));
}

static void add_offset(pl_buffer *text, const char *function, const char *path, uint64_t address)
{
    begin_line(text, function, path);
    pl_buffer_printf(text, "%s0x%" PRIx64 ")\n", path[0] != '\0' ? "+" : "", address);
}

typedef struct frame {
    pl_buffer *text;
    const char *symbol;
} frame;

static void add_place(const char *function, const char *file, uint64_t line, void *context)
{
    const frame *at = context;
    begin_line(at->text, function != NULL ? function : at->symbol, file);
    pl_buffer_printf(at->text, ":%" PRIu64 ")\n", line);
}

static void add_frame(pl_buffer *text, const object *in, uint64_t address)
{
    if (recall(text, &in->identity, address))
        return;
    pl_elf elf;
    if (!pl_elf_find(&elf, &in->identity, in->path)) {
        add_offset(text, "??", in->path, address);
        return;
    }
    const size_t start = text->size;
    const char *symbol = pl_elf_function(&elf, address);
    frame at = {text, symbol != NULL ? symbol : "??"};
    if (!pl_dwarf_places(&elf, address, add_place, &at))
        add_offset(text, at.symbol, in->path, address);
    pl_elf_close(&elf);
    if (!text->failed && in->identity.strong != 0)
        remember(text->data + start, &in->identity, address);
}

static uint8_t read_byte(pl_reader *reader)
{
    const uint8_t *byte = pl_read(reader, 1);
    return byte != NULL ? *byte : 0;
}

static bool read_object(pl_reader *reader, object *into)
{
    into->identity.strong = read_byte(reader);
    into->identity.size = read_byte(reader);
    const void *id = pl_read(reader, into->identity.size);
    const size_t length = read_byte(reader);
    const void *path = pl_read(reader, length);
    if (reader->failed || into->identity.size > sizeof into->identity.bytes)
        return false;
    memcpy(into->identity.bytes, id, into->identity.size);
    memcpy(into->path, path, length);
    into->path[length] = '\0';
    return true;
}

static bool read_frame(pl_reader *reader, const object *objects, size_t count, pl_buffer *text)
{
    const uint8_t number = read_byte(reader);
    uint64_t address = 0;
    for (unsigned shift = 0; shift < 64; shift += 8)
        address |= (uint64_t)read_byte(reader) << shift;
    if (reader->failed || (number != PL_NO_OBJECT && number >= count))
        return false;
    if (number == PL_NO_OBJECT)
        add_offset(text, "??", "", address);
    else
        add_frame(text, &objects[number], address);
    return true;
}

char *pl_trace_format(plait_bytes trace)
{
    object objects[PL_TRACE_OBJECTS];
    size_t count = 0;
    pl_buffer text = {0};
    pl_buffer_add(&text, "", 0);

    pl_reader reader = pl_reader_of(trace);
    for (bool more = trace.size <= PL_TRACE_MAX; more && reader.left > 0;) {
        const uint8_t kind = read_byte(&reader);
        if (kind == PL_TAG_OBJECT)
            more = count < PL_TRACE_OBJECTS && read_object(&reader, &objects[count++]);
        else
            more = kind == PL_TAG_FRAME && read_frame(&reader, objects, count, &text);
        if (kind == PL_TAG_MORE)
            pl_buffer_add(&text, "...\n", 4);
    }
    if (!text.failed)
        return text.data;
    pl_buffer_free(&text);
    return NULL;
}

const char *plait_error_trace(const plait_error *error)
{
    if (error == NULL || pl_error_raw_trace(error).size == 0)
        return "";
    char *text = atomic_load(pl_error_trace_text(error));
    char *made = text == NULL ? pl_trace_format(pl_error_raw_trace(error)) : NULL;
    if (made != NULL && atomic_compare_exchange_strong(pl_error_trace_text(error), &text, made))
        return made;
    free(made);
    return text != NULL ? text : "";
}
