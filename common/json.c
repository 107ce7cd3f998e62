#include "common/json.h"

#include <inttypes.h>
#include <string.h>

static void quote(pl_buffer *out, const char *text)
{
    pl_buffer_add(out, "\"", 1);
    for (size_t left = strlen(text), length; left > 0; text += length, left -= length) {
        uint32_t character;
        length = pl_utf8_decode(text, left, &character);
        if (character == '"' || character == '\\')
            pl_buffer_add(out, "\\", 1);
        if (pl_is_printable(character))
            pl_buffer_add(out, text, length);
        else
            pl_buffer_printf(out, "\\u%04" PRIx32, character == PL_NOT_UTF8 ? 0xfffd : character);
    }
    pl_buffer_add(out, "\"", 1);
}

static void begin_value(pl_json *json, const char *name)
{
    const bool on_new_line = json->depth > 0 && json->depth <= json->lines;
    if (json->depth > 0 && json->follows)
        pl_buffer_add(&json->text, ", ", json->compact || on_new_line ? 1 : 2);
    if (on_new_line)
        pl_buffer_printf(&json->text, "\n%*s", 2 * (int)json->depth, "");
    if (name != NULL) {
        quote(&json->text, name);
        pl_buffer_add(&json->text, ": ", json->compact ? 1 : 2);
    }
    json->follows = true;
}

void pl_json_string(pl_json *json, const char *name, const char *text)
{
    begin_value(json, name);
    if (text != NULL)
        quote(&json->text, text);
    else
        pl_buffer_printf(&json->text, "null");
}

void pl_json_number(pl_json *json, const char *name, const char *format, ...)
{
    begin_value(json, name);
    va_list arguments;
    va_start(arguments, format);
    pl_buffer_vprintf(&json->text, format, arguments);
    va_end(arguments);
}

void pl_json_open(pl_json *json, const char *name, char bracket)
{
    begin_value(json, name);
    pl_buffer_add(&json->text, &bracket, 1);
    json->depth++;
    json->follows = false;
}

void pl_json_close(pl_json *json, char bracket)
{
    if (--json->depth == 0 && json->lines > 0 && json->follows)
        pl_buffer_add(&json->text, "\n", 1);
    pl_buffer_add(&json->text, &bracket, 1);
    json->follows = true;
}
