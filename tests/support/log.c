#include "support/log.h"

#include "support/events.h"

#define MOST_LINES 4096U

/* No mutex, since forked children log too. */
static char lines[MOST_LINES][512];
static atomic_bool whole[MOST_LINES];
static atomic_uint begun;
static atomic_uint logged;

static void sink(plait_log_level level, const char *message, void *context)
{
    (void)level, (void)context;
    const unsigned at = atomic_fetch_add(&begun, 1);
    if (at >= MOST_LINES)
        return;
    snprintf(lines[at], sizeof lines[at], "%s", message);
    whole[at] = true;
    test_signal(&logged);
}

void log_capture(void)
{
    for (unsigned i = 0; i < MOST_LINES; i++)
        whole[i] = false;
    begun = 0;
    plait_log_set_sink(sink, NULL);
}

unsigned log_count(const char *part)
{
    unsigned count = 0;
    for (unsigned i = 0; i < MOST_LINES; i++)
        count += whole[i] && strstr(lines[i], part) != NULL;
    return count;
}

void log_await(const char *part, unsigned count)
{
    for (unsigned seen = logged; log_count(part) < count; seen = logged)
        if (!test_await(&logged, seen + 1))
            check_failed(part, "the log", 0);
}

const char *log_text(void)
{
    static char text[16384];
    size_t used = 0;
    text[0] = '\0';
    for (unsigned i = 0; i < MOST_LINES && used < sizeof text; i++)
        if (whole[i])
            used += (size_t)snprintf(text + used, sizeof text - used, "%s\n", lines[i]);
    return text;
}
