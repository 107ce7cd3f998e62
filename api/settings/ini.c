/* Config files: sections, and a key and its value on each line. */
#include "settings/assignment.h"

#include <iconv.h>
#include <string.h>

/* These travel with every chunk. */
#define MOST_FOR_JOBS 1000U
#define GLOB_MAX 255U

typedef struct parser {
    pl_assignment **list;
    const char *path;
    unsigned line;
    pl_span section;         /* empty for the core's own keys */
    char glob[GLOB_MAX + 1]; /* empty outside a job section */
    unsigned for_jobs;
} parser;

/* No message quotes a line, which may hold a secret. */
static const plait_error *refuse(const parser *self, const char *why)
{
    return pl_config_error("%s:%u: %s", self->path, self->line, why);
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

static const plait_error *assign(parser *self, pl_span name, pl_span value)
{
    pl_buffer key = {0};
    pl_buffer origin = {0};
    pl_buffer quoted = {0};
    if (pl_span_size(self->section) > 0)
        pl_buffer_printf(&key, "%.*s.", PL_SPAN(self->section));
    pl_buffer_add(&key, name.at, pl_span_size(name));
    pl_buffer_printf(&origin, "%s:%u", self->path, self->line);
    const char *glob = self->glob[0] != '\0' ? self->glob : NULL;
    if (glob != NULL)
        pl_buffer_printf(&origin, " [job \"%s\"]", glob);
    pl_buffer_add(&quoted, "", 0);

    pl_span rest = pl_span_skip_blanks(value);
    const pl_quoting quoting = pl_unquote(&rest, &quoted);
    const plait_error *error = NULL;
    if (key.failed || origin.failed || quoted.failed)
        error = pl_error_no_memory();
    else if (quoting == PL_UNCLOSED)
        error = refuse(self, "the value has no closing quote");
    else if (quoting == PL_QUOTED && !is_comment_or_nothing(rest))
        error =
            refuse(self, "the value goes on after its closing quote; put all of it in one pair");
    else if (glob != NULL && ++self->for_jobs > MOST_FOR_JOBS)
        error = refuse(self, "a file's job sections may hold at most 1,000 settings");
    else
        error = pl_assignment_add_for(self->list, glob, pl_span_of(key.data),
                                      quoting == PL_QUOTED ? pl_span_of(quoted.data)
                                                           : without_comment(value),
                                      origin.data, PL_ASSIGNMENT_FILE);
    pl_buffer_free(&key);
    pl_buffer_free(&origin);
    pl_buffer_free(&quoted);
    return error;
}

/* `rest` follows "[job". */
static const plait_error *begin_job_section(parser *self, pl_span rest)
{
    pl_buffer glob = {0};
    const bool quoted = pl_unquote(&rest, &glob) == PL_QUOTED;
    rest = pl_span_skip_blanks(rest);
    const plait_error *error = NULL;
    if (glob.failed)
        error = pl_error_no_memory();
    else if (!quoted || rest.at == rest.end || *rest.at != ']' ||
             !is_comment_or_nothing((pl_span){rest.at + 1, rest.end}))
        error = refuse(self, "expected [job \"GLOB\"], with the pattern of labels in quotes");
    else if (glob.size == 0 || glob.size > GLOB_MAX)
        error = refuse(self, "the pattern of a job section must have from 1 to 255 bytes");
    else
        memcpy(self->glob, glob.data, glob.size + 1);
    self->section = pl_span_of("");
    pl_buffer_free(&glob);
    return error;
}

static const plait_error *parse_line(parser *self, pl_span line)
{
    if (memchr(line.at, '\0', pl_span_size(line)) != NULL)
        return refuse(self, "this is not text; save the file as UTF-8");
    if (is_comment_or_nothing(line))
        return NULL;
    const bool section = *line.at == '[';
    line.at += section;
    const pl_span name = take_name(&line);
    if (section && pl_span_is(name, pl_span_of("job")) && line.at < line.end && *line.at != ']')
        return begin_job_section(self, line);
    const char mark = (char)(line.at < line.end ? *line.at++ : '\0');
    if (name.at == name.end ||
        !(section ? mark == ']' && is_comment_or_nothing(line) : mark == '=' || mark == ':'))
        return refuse(self,
                      "expected \"key = value\", \"[section]\" or a comment that starts with #");
    if (pl_span_size(name) > (section ? PL_NAME_MAX : PL_KEY_MAX))
        return refuse(self, "the name is too long");
    if (!section)
        return assign(self, name, line);
    self->glob[0] = '\0';
    self->section = pl_span_is(name, pl_span_of("plait")) ? pl_span_of("") : name;
    return NULL;
}

static const plait_error *parse_utf8(pl_assignment **list, pl_span bytes, const char *path)
{
    parser self = {.list = list, .path = path, .line = 1, .section = pl_span_of("")};
    const plait_error *error = NULL;
    for (; error == NULL && bytes.at < bytes.end; self.line++)
        error = parse_line(&self, pl_span_skip_blanks(take_line(&bytes)));
    return error;
}

/* What Notepad calls Unicode, and what PowerShell's ">" writes. */
static const plait_error *parse_utf16(pl_assignment **list, pl_span bytes, const char *path)
{
    size_t left = pl_span_size(bytes);
    size_t room = 2 * left;
    pl_buffer text = {0};
    if (!pl_buffer_reserve(&text, room))
        return pl_error_no_memory();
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

const plait_error *pl_parse_ini(pl_assignment **list, pl_span bytes, const char *path)
{
    const bool wide = pl_span_size(bytes) >= 2 && (memcmp(bytes.at, "\xff\xfe", 2) == 0 ||
                                                   memcmp(bytes.at, "\xfe\xff", 2) == 0);
    return wide ? parse_utf16(list, bytes, path) : parse_utf8(list, bytes, path);
}
