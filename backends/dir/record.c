#include "record.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define VERSION "v1."
#define TAG "+plait1."
#define HOST_MAX 64U
#define WHO_MAX 256U
#define DIGITS 16 /* of each number in a record's first line */

static const char hex[] = "0123456789abcdef";
static const char *const states[] = {"held", "free", "left"};

static const char *work_prefix(dir_entry kind)
{
    return kind == DIR_ENTRY_WORK ? "work." : "trash.";
}

static int hex_value(char digit)
{
    const char *found = digit != '\0' ? strchr(hex, digit) : NULL;
    return found != NULL ? (int)(found - hex) : -1;
}

static bool take(const char **at, const char *word)
{
    const size_t length = strlen(word);
    if (strncmp(*at, word, length) != 0)
        return false;
    *at += length;
    return true;
}

/* Takes a hexadecimal number of at least `least` digits, and then `after`. */
static bool take_hex(const char **at, int least, uint64_t *value, const char *after)
{
    int digits = 0;
    for (*value = 0; digits < DIGITS && hex_value(**at) >= 0; digits++)
        *value = *value << 4 | (uint64_t)hex_value(*(*at)++);
    return digits >= least && take(at, after);
}

static bool take_pid(const char **at, uint64_t *pid)
{
    int digits = 0;
    for (*pid = 0; digits < 10 && **at >= '0' && **at <= '9'; digits++)
        *pid = *pid * 10 + (uint64_t)(*(*at)++ - '0');
    return digits > 0 && take(at, "_");
}

dir_name dir_baton_name(const dir_baton *baton)
{
    dir_name name;
    const int length = snprintf(name.text, sizeof name.text, VERSION "%" PRIx64 ".%" PRIx64 ".%s",
                                baton->series, baton->generation, states[baton->state]);
    if (baton->state == DIR_BATON_HELD)
        snprintf(name.text + length, sizeof name.text - (size_t)length,
                 ".%" PRIx64 ".%" PRIx64 ".%" PRIx64 ".%" PRIx64 ".%" PRIx64 ".%" PRIx64,
                 baton->beat, baton->nonce, baton->lease_ms, baton->holder.pid, baton->holder.start,
                 baton->holder.domain);
    return name;
}

dir_name dir_work_name(const dir_baton *baton, dir_entry kind)
{
    dir_name name;
    snprintf(name.text, sizeof name.text, "%s%" PRIx64 ".%" PRIx64, work_prefix(kind),
             baton->generation, baton->nonce);
    return name;
}

static const char *mark_prefix(dir_entry kind)
{
    return kind == DIR_ENTRY_SHARE ? "share." : "writer.";
}

dir_name dir_mark_name(const dir_baton *baton, dir_entry kind)
{
    dir_name name;
    snprintf(name.text, sizeof name.text, "%s%.130s", mark_prefix(kind),
             dir_baton_name(baton).text);
    return name;
}

static bool parse_baton(const char *at, dir_baton *baton)
{
    if (!take(&at, VERSION) || !take_hex(&at, 1, &baton->series, ".") ||
        !take_hex(&at, 1, &baton->generation, "."))
        return false;
    if (!take(&at, "held.")) {
        baton->state = take(&at, states[DIR_BATON_LEFT]) ? DIR_BATON_LEFT : DIR_BATON_FREE;
        return true;
    }
    baton->state = DIR_BATON_HELD;
    return take_hex(&at, 1, &baton->beat, ".") && take_hex(&at, 1, &baton->nonce, ".") &&
           take_hex(&at, 1, &baton->lease_ms, ".") && take_hex(&at, 1, &baton->holder.pid, ".") &&
           take_hex(&at, 1, &baton->holder.start, ".") &&
           take_hex(&at, 1, &baton->holder.domain, "");
}

static bool parse_work(const char *name, dir_entry kind, dir_baton *baton)
{
    const char *at = name;
    return take(&at, work_prefix(kind)) && take_hex(&at, 1, &baton->generation, ".") &&
           take_hex(&at, 1, &baton->nonce, "") &&
           strcmp(dir_work_name(baton, kind).text, name) == 0;
}

/* Only the spelling that we would write counts, since we make paths from the fields. The limits
 * keep every baton that follows from this one within a name. */
dir_entry dir_entry_parse(const char *name, dir_baton *baton)
{
    *baton = (dir_baton){0};
    if (parse_baton(name, baton) && baton->series <= UINT32_MAX && baton->beat <= UINT32_MAX &&
        baton->holder.pid <= INT32_MAX && strcmp(dir_baton_name(baton).text, name) == 0)
        return DIR_ENTRY_BATON;
    if (parse_work(name, DIR_ENTRY_WORK, baton))
        return DIR_ENTRY_WORK;
    if (parse_work(name, DIR_ENTRY_TRASH, baton))
        return DIR_ENTRY_TRASH;
    for (dir_entry kind = DIR_ENTRY_SHARE; kind <= DIR_ENTRY_WRITER; kind++) {
        const char *at = name;
        if (take(&at, mark_prefix(kind)) && parse_baton(at, baton) &&
            baton->holder.pid <= INT32_MAX && strcmp(dir_mark_name(baton, kind).text, name) == 0)
            return kind;
    }
    const size_t digits = name[0] == 'v' ? strspn(name + 1, "0123456789") : 0;
    if (digits > 0 && name[1 + digits] == '.' && !take(&name, VERSION))
        return DIR_ENTRY_NEWER;
    return DIR_ENTRY_OTHER;
}

bool dir_baton_is_later(const dir_baton *baton, const dir_baton *than)
{
    if (baton->generation != than->generation)
        return baton->generation > than->generation;
    return than->state == DIR_BATON_HELD &&
           (baton->state != DIR_BATON_HELD || baton->beat > than->beat);
}

bool dir_baton_same_grant(const dir_baton *one, const dir_baton *other)
{
    return one->state == DIR_BATON_HELD && other->state == DIR_BATON_HELD &&
           one->series == other->series && one->generation == other->generation &&
           one->nonce == other->nonce;
}

/* Theano splits the first line at underscores, and decodes the whole file in its locale. */
static size_t escape(char *to, const char *text, size_t most, const char *also)
{
    size_t size = 0;
    for (size_t i = 0; i < most && text[i] != '\0'; i++) {
        const unsigned char byte = (unsigned char)text[i];
        if (byte < ' ' || byte > '~' || byte == '%' || strchr(also, byte) != NULL) {
            to[size++] = '%';
            to[size++] = hex[byte >> 4];
            to[size++] = hex[byte & 15];
        } else {
            to[size++] = (char)byte;
        }
    }
    to[size] = '\0';
    return size;
}

void dir_record_make(dir_record *record, const dir_baton *baton, const char *host, const char *who)
{
    char safe_host[3 * HOST_MAX + 1];
    char safe_who[3 * WHO_MAX + 1];
    escape(safe_host, host, HOST_MAX, "_+ ");
    escape(safe_who, who, WHO_MAX, "");
    record->size = (size_t)snprintf(record->text, sizeof record->text,
                                    "%" PRIu64 "_%016" PRIx64 "-%016" PRIx64 "-%016" PRIx64
                                    "_%s" TAG "%08" PRIx64 "\n%s\n",
                                    baton->holder.pid, baton->generation, baton->beat, baton->nonce,
                                    safe_host, baton->series, safe_who);
}

void dir_record_set_beat(dir_record *record, uint64_t beat)
{
    char *digits = record->text + strcspn(record->text, "-") + 1;
    for (int i = DIGITS; i-- > 0; beat >>= 4)
        digits[i] = hex[beat & 15];
}

/* Returns the second line. */
static const char *parse_line(const char *at, dir_baton *baton)
{
    *baton = (dir_baton){.state = DIR_BATON_HELD};
    if (!take_pid(&at, &baton->holder.pid) || !take_hex(&at, DIGITS, &baton->generation, "-") ||
        !take_hex(&at, DIGITS, &baton->beat, "-") || !take_hex(&at, DIGITS, &baton->nonce, "_"))
        return NULL;
    at += strcspn(at, "+_\n");
    return take(&at, TAG) && take_hex(&at, 8, &baton->series, "\n") ? at : NULL;
}

bool dir_record_parse(const dir_record *record, dir_baton *baton)
{
    return parse_line(record->text, baton) != NULL;
}

static void unescape_line(char *to, size_t size, const char *at)
{
    size_t length = 0;
    for (; length + 1 < size && *at != '\0' && *at != '\n'; at++) {
        if (at[0] == '%' && hex_value(at[1]) >= 0 && hex_value(at[2]) >= 0) {
            to[length++] = (char)(hex_value(at[1]) * 16 + hex_value(at[2]));
            at += 2;
        } else {
            to[length++] = *at;
        }
        if ((unsigned char)to[length - 1] < ' ' || to[length - 1] == '\x7f')
            to[length - 1] = '?';
    }
    to[length] = '\0';
}

void dir_record_describe(const dir_record *record, char *text, size_t size)
{
    dir_baton baton;
    const char *who = parse_line(record->text, &baton);
    if (who != NULL && *who != '\0' && *who != '\n') {
        unescape_line(text, size, who);
        return;
    }
    const char *at = record->text;
    if (take_pid(&at, &baton.holder.pid)) {
        at += strcspn(at, "_\n");
        if (take(&at, "_")) {
            char host[HOST_MAX + 1];
            unescape_line(host, sizeof host, at);
            snprintf(text, size, "pid %" PRIu64 " on %s", baton.holder.pid, host);
            return;
        }
    }
    snprintf(text, size, "an unknown owner");
}
