/* Config files. inih follows the sections and the keys, but it would split long lines, join
 * indented ones and cut quoted values, and its switches belong to the whole process. So it is fed
 * one trimmed line at a time, whose value is kept aside. */
#include "settings/entry.h"

#include <ini.h>

#include <iconv.h>
#include <string.h>

typedef struct parser {
    pl_entry **list;
    const char *path;
    pl_span rest;
    unsigned line;
    pl_span value; /* of the current line, as written */
    const plait_error *error;
} parser;

/* No message quotes a line, which may hold a secret. */
static void refuse(parser *self, const char *why)
{
    if (self->error == NULL)
        self->error = pl_config_error("%s:%u: %s", self->path, self->line, why);
}

static pl_span take_line(pl_span *rest)
{
    pl_span line = {rest->at, rest->at};
    while (line.end < rest->end && *line.end != '\n' && *line.end != '\r')
        line.end++;
    rest->at = line.end;
    if (rest->at < rest->end && *rest->at == '\r')
        rest->at++;
    if (rest->at < rest->end && *rest->at == '\n')
        rest->at++;
    return line;
}

static bool is_comment_or_nothing(pl_span text)
{
    text = pl_span_skip_blanks(text);
    return text.at == text.end || *text.at == '#' || *text.at == ';';
}

static pl_span take_name(pl_span *text)
{
    *text = pl_span_skip_blanks(*text);
    pl_span name = {text->at, text->at};
    while (name.end < text->end && (pl_is_name_letter(*name.end) || *name.end == '.'))
        name.end++;
    *text = pl_span_skip_blanks((pl_span){name.end, text->end});
    return name;
}

/* An ini_reader. */
static char *next_line(char *out, int room, void *stream)
{
    parser *self = stream;
    if (self->error != NULL || self->rest.at == self->rest.end)
        return NULL;
    pl_span line = pl_span_skip_blanks(take_line(&self->rest));
    self->line++;
    out[0] = '\0';
    if (memchr(line.at, '\0', pl_span_size(line)) != NULL) {
        refuse(self, "this is not text; save the file as UTF-8");
    } else if (!is_comment_or_nothing(line)) {
        const bool section = *line.at == '[';
        line.at += section;
        const pl_span name = take_name(&line);
        const char mark = (char)(line.at < line.end ? *line.at++ : '\0');
        self->value = line;
        if (name.at == name.end || (section ? mark != ']' : mark != '=' && mark != ':') ||
            (section && !is_comment_or_nothing(line)))
            refuse(self, "expected \"key = value\", \"[section]\" or a comment that starts with #");
        else if (pl_span_size(name) > (section ? PL_NAME_MAX : PL_KEY_MAX) ||
                 snprintf(out, (size_t)room, section ? "[%.*s]\n" : "%.*s=\n", PL_SPAN(name)) >=
                     room)
            refuse(self, "the name is too long");
    }
    return self->error == NULL ? out : NULL;
}

/* A comment starts at a # or ; that follows a blank. */
static pl_span without_comment(pl_span text)
{
    for (const char *at = text.at; at < text.end; at++) {
        const pl_span after = pl_span_skip_blanks((pl_span){at, text.end});
        if (after.at == at)
            continue;
        if (is_comment_or_nothing(after))
            return pl_span_skip_blanks((pl_span){text.at, at});
        at = after.at;
    }
    return pl_span_skip_blanks(text);
}

/* An ini_handler. */
static int add_entry(void *user, const char *section, const char *name, const char *unused)
{
    (void)unused;
    parser *self = user;
    pl_buffer key = {0};
    pl_buffer origin = {0};
    pl_buffer quoted = {0};
    const bool core = *section == '\0' || pl_same_key(section, "plait");
    pl_buffer_printf(&key, "%s%s%s", core ? "" : section, core ? "" : ".", name);
    pl_buffer_printf(&origin, "%s:%u", self->path, self->line);
    pl_buffer_add(&quoted, "", 0);

    pl_span rest = pl_span_skip_blanks(self->value);
    const pl_quoting quoting = pl_unquote(&rest, &quoted);
    if (key.failed || origin.failed || quoted.failed)
        self->error = pl_memory_error();
    else if (quoting == PL_UNCLOSED)
        refuse(self, "the value has no closing quote");
    else if (quoting == PL_QUOTED && !is_comment_or_nothing(rest))
        refuse(self, "the value goes on after its closing quote; put all of it in one pair");
    else
        self->error = pl_entry_add(self->list, pl_span_of(key.data),
                                   quoting == PL_QUOTED ? pl_span_of(quoted.data)
                                                        : without_comment(self->value),
                                   origin.data, PL_ENTRY_FILE);
    pl_buffer_free(&key);
    pl_buffer_free(&origin);
    pl_buffer_free(&quoted);
    return self->error == NULL;
}

static const plait_error *parse_utf8(pl_entry **list, pl_span bytes, const char *path)
{
    parser self = {.list = list, .path = path, .rest = bytes};
    const int result = ini_parse_stream(next_line, &self, add_entry, &self);
    if (result < 0 && self.error == NULL)
        return pl_memory_error();
    if (result > 0)
        refuse(&self, "the line cannot be parsed");
    return self.error;
}

/* What Notepad calls Unicode, and what PowerShell's ">" writes. */
static const plait_error *parse_utf16(pl_entry **list, pl_span bytes, const char *path)
{
    size_t left = pl_span_size(bytes);
    size_t room = 2 * left;
    pl_buffer text = {0};
    if (!pl_buffer_reserve(&text, room))
        return pl_memory_error();
    char *from = (char *)bytes.at;
    char *to = text.data;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    const bool opened = (intptr_t)converter != -1;
    const plait_error *error =
        opened && iconv(converter, &from, &left, &to, &room) != (size_t)-1
            ? parse_utf8(list, (pl_span){text.data, to}, path)
            : pl_config_error("%s: cannot read it as UTF-16; save the file as UTF-8", path);
    if (opened)
        iconv_close(converter);
    pl_buffer_free(&text);
    return error;
}

const plait_error *pl_parse_ini(pl_entry **list, pl_span bytes, const char *path)
{
    const bool wide = pl_span_size(bytes) >= 2 && (memcmp(bytes.at, "\xff\xfe", 2) == 0 ||
                                                   memcmp(bytes.at, "\xfe\xff", 2) == 0);
    return wide ? parse_utf16(list, bytes, path) : parse_utf8(list, bytes, path);
}
