#include "settings/value.h"

#include "settings/scope.h"

#include <string.h>

typedef struct unit {
    const char *names;
    uint64_t times;
    uint64_t per;
} unit;

static const unit no_units[] = {{"|", 1, 1}, {NULL, 0, 0}};
static const unit percent_units[] = {{"%", 1, 100}, {NULL, 0, 0}};
static const unit size_units[] = {{"|b|byte|bytes", 1, 1},        {"k|kb|ki|kib", 1ULL << 10, 1},
                                  {"m|mb|mi|mib", 1ULL << 20, 1}, {"g|gb|gi|gib", 1ULL << 30, 1},
                                  {"t|tb|ti|tib", 1ULL << 40, 1}, {NULL, 0, 0}};
static const unit time_units[] = {{"|s|sec|secs|second|seconds", 1, 1},
                                  {"ns", 1, 1000000000},
                                  {"us|usec|\xc2\xb5s|\xce\xbcs", 1, 1000000},
                                  {"ms|msec|millisecond|milliseconds", 1, 1000},
                                  {"m|min|mins|minute|minutes", 60, 1},
                                  {"h|hr|hrs|hour|hours", 3600, 1},
                                  {"d|day|days", 86400, 1},
                                  {NULL, 0, 0}};

/* The position of `text` among "a|b|c", or -1. */
static int64_t position(pl_span text, const char *words)
{
    pl_span list = pl_span_of(words);
    pl_span word;
    for (int64_t i = 0; pl_span_next(&list, '|', &word); i++)
        if (pl_span_is(text, word))
            return i;
    return -1;
}

/* A decimal number times its unit, as an exact fraction. */
typedef struct quantity {
    uint64_t digits;
    uint64_t scale;
    const unit *unit;
} quantity;

static bool parse_quantity(pl_span text, const unit *units, quantity *out)
{
    *out = (quantity){0, 1, NULL};
    bool any = false;
    bool point = false;
    if (text.at < text.end && *text.at == '+')
        text.at++;
    for (; text.at < text.end; text.at++) {
        if (*text.at == '.' && !point) {
            point = true;
            continue;
        }
        if (*text.at < '0' || *text.at > '9')
            break;
        any = true;
        if (__builtin_mul_overflow(out->digits, 10U, &out->digits) ||
            __builtin_add_overflow(out->digits, (unsigned)(*text.at - '0'), &out->digits) ||
            (point && __builtin_mul_overflow(out->scale, 10U, &out->scale)))
            return false;
    }
    text = pl_span_skip_blanks(text);
    for (out->unit = units; any && out->unit->names != NULL; out->unit++)
        if (position(text, out->unit->names) >= 0)
            return true;
    return false;
}

static bool parse_whole(pl_span text, const unit *units, int64_t *whole)
{
    quantity number;
    uint64_t product = 0;
    /* Without a unit "1.000" may mean one or a thousand. */
    if (!parse_quantity(text, units, &number) || (number.scale > 1 && number.unit->times == 1) ||
        __builtin_mul_overflow(number.digits, number.unit->times, &product) ||
        product / number.scale > INT64_MAX)
        return false;
    *whole = (int64_t)(product / number.scale);
    return true;
}

static bool parse_number(plait_setting_type type, pl_span text, plait_value *value)
{
    if (type != PLAIT_SETTING_DURATION)
        return parse_whole(text, type == PLAIT_SETTING_SIZE ? size_units : no_units,
                           &value->integer);
    quantity number;
    if (position(text, "never|forever|inf|infinity") >= 0)
        value->seconds = PLAIT_FOREVER;
    else if (parse_quantity(text, time_units, &number))
        value->seconds = (double)number.digits * (double)number.unit->times /
                         ((double)number.scale * (double)number.unit->per);
    else
        return false;
    return true;
}

/* Splits "MIN..MAX"; an end that is left out is empty. */
static bool split_range(const char *accepts, pl_span *least, pl_span *most)
{
    if (accepts == NULL)
        accepts = "..";
    const char *dots = strstr(accepts, "..");
    if (dots == NULL)
        return false;
    *least = (pl_span){accepts, dots};
    *most = pl_span_of(dots + 2);
    return true;
}

static bool ordered(const plait_value *low, const plait_value *high)
{
    return low->integer <= high->integer && low->seconds <= high->seconds;
}

static bool in_range(const plait_setting *setting, const plait_value *value)
{
    pl_span least;
    pl_span most;
    plait_value bound = {0};
    if (!split_range(setting->accepts, &least, &most))
        return false;
    if (least.at < least.end &&
        !(parse_number(setting->type, least, &bound) && ordered(&bound, value)))
        return false;
    return most.at == most.end ||
           (parse_number(setting->type, most, &bound) && ordered(value, &bound));
}

bool pl_value_parse(const plait_setting *setting, const char *text, plait_value *value)
{
    const pl_span trimmed = pl_span_trim(pl_span_of(text));
    value->integer = 0;
    value->seconds = 0;
    switch (setting->type) {
    case PLAIT_SETTING_TEXT:
        return true;
    case PLAIT_SETTING_BOOLEAN:
        value->integer = position(trimmed, "true|yes|on|1|y") >= 0;
        return value->integer == 1 || position(trimmed, "false|no|off|0|n") >= 0;
    case PLAIT_SETTING_CHOICE: {
        if (setting->accepts == NULL)
            return false;
        int64_t found = position(trimmed, setting->accepts);
        /* Where "on" and "off" are choices, they have a boolean's other spellings too. */
        plait_value truth;
        if (found < 0 &&
            pl_value_parse(&(plait_setting){.type = PLAIT_SETTING_BOOLEAN}, text, &truth))
            found = position(pl_span_of(truth.integer ? "on" : "off"), setting->accepts);
        value->integer = found < 0 ? 0 : found;
        return found >= 0;
    }
    case PLAIT_SETTING_INTEGER:
    case PLAIT_SETTING_SIZE:
    case PLAIT_SETTING_DURATION:
        return parse_number(setting->type, trimmed, value) && in_range(setting, value);
    }
    return false;
}

static void describe_number(const plait_setting *setting, const char *kind, pl_buffer *out)
{
    pl_span least;
    pl_span most;
    pl_buffer_printf(out, "%s", kind);
    if (!split_range(setting->accepts, &least, &most))
        return;
    if (least.at < least.end)
        pl_buffer_printf(out, " from %.*s", PL_SPAN(least));
    if (most.at < most.end)
        pl_buffer_printf(out, " %s %.*s", least.at < least.end ? "to" : "up to", PL_SPAN(most));
    else if (setting->type == PLAIT_SETTING_DURATION)
        pl_buffer_printf(out, ", or never");
}

void pl_value_describe(const plait_setting *setting, pl_buffer *out)
{
    switch (setting->type) {
    case PLAIT_SETTING_TEXT:
        pl_buffer_printf(out, "%s", setting->flags & PLAIT_SETTING_URL ? "a URL" : "text");
        break;
    case PLAIT_SETTING_BOOLEAN:
        pl_buffer_printf(out, "true or false (yes or no, on or off, 1 or 0)");
        break;
    case PLAIT_SETTING_CHOICE: {
        pl_span list = pl_span_of(setting->accepts != NULL ? setting->accepts : "");
        pl_span word;
        for (const char *joint = ""; pl_span_next(&list, '|', &word);
             joint = strchr(list.at, '|') != NULL ? ", " : " or ")
            pl_buffer_printf(out, "%s%.*s", joint, PL_SPAN(word));
        break;
    }
    case PLAIT_SETTING_INTEGER:
        describe_number(setting, "a whole number", out);
        break;
    case PLAIT_SETTING_SIZE:
        describe_number(setting, "a size (such as 512k or 8MiB)", out);
        break;
    case PLAIT_SETTING_DURATION:
        describe_number(setting, "a time (such as 250ms, 30s or 2m)", out);
        break;
    }
}

void pl_value_show(const plait_setting *setting, const char *text, pl_buffer *out)
{
    plait_value value;
    const bool good = pl_value_parse(setting, text, &value);
    if (setting->flags & PLAIT_SETTING_SECRET) {
        pl_buffer_printf(out, "%s", *text != '\0' ? "***" : "");
    } else if (setting->flags & PLAIT_SETTING_URL) {
        pl_add_redacted_url(out, text);
    } else if (good && setting->type == PLAIT_SETTING_BOOLEAN) {
        pl_buffer_printf(out, "%s", value.integer ? "true" : "false");
    } else if (good && setting->type == PLAIT_SETTING_CHOICE) {
        pl_span list = pl_span_of(setting->accepts);
        pl_span word = list;
        for (int64_t i = 0; i <= value.integer; i++)
            pl_span_next(&list, '|', &word);
        pl_buffer_add(out, word.at, pl_span_size(word));
    } else {
        pl_buffer_printf(out, "%s", text);
    }
}

unsigned pl_workers_parse(const char *text, unsigned available)
{
    pl_span span = pl_span_trim(pl_span_of(text));
    quantity share;
    int64_t count = available;
    if (parse_quantity(span, percent_units, &share)) {
        if (share.digits == 0 || share.digits > UINT32_MAX)
            return 0;
        count = (int64_t)(share.digits * available / share.scale / share.unit->per);
    } else if (position(span, "auto|all") < 0) {
        const bool from_all = *span.at == '-';
        span.at += from_all;
        if (!parse_whole(span, no_units, &count) || count < 1 || count > PL_MAX_WORKERS)
            return 0;
        if (from_all)
            count = (int64_t)available + 1 - count;
    }
    return count < 1 ? 1 : count > PL_MAX_WORKERS ? PL_MAX_WORKERS : (unsigned)count;
}
