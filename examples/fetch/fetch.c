/* Makes many requests at once on one thread, to a server of its own, and maps the bodies. */
#include "request.h"
#include "server.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] = "usage: fetch [REQUESTS [AT_A_TIME]]\n"
                            "Each is from 1 to 1000000; the defaults are 10000 and 200.\n";

static int count_lines(const plait_call *call)
{
    const char *body = call->in;
    uint64_t lines = 0;
    for (size_t i = 0; i < call->in_size; i++)
        lines += body[i] == '\n';
    *(uint64_t *)call->out = lines;
    return 0;
}
PLAIT_TASK(count_lines);

static bool succeeds(int code)
{
    if (code != PLAIT_OK)
        fprintf(stderr, "fetch: %s\n", plait_last_error()->message);
    return code == PLAIT_OK;
}

static bool request_all(client *pages, size_t count, size_t at_a_time)
{
    plait_loop *loop = NULL;
    bool ok = succeeds(plait_loop_new(&loop, at_a_time)) && succeeds(plait_loop_start(loop));
    for (size_t page = 1; ok && page <= count; page++)
        ok = succeeds(request_add(loop, pages, page));
    plait_loop_free(loop); /* which first drains it */
    if (pages->error == NULL)
        return ok;
    fprintf(stderr, "fetch: %s\n", pages->error->message);
    plait_error_free(pages->error);
    return false;
}

static bool download(client *pages, size_t count, size_t at_a_time)
{
    server site;
    bool ok = succeeds(server_start(&site));
    pages->address = site.address;
    ok = ok && request_all(pages, count, at_a_time);
    return succeeds(server_stop(&site)) && ok;
}

static bool summarize(const client *pages, size_t count, uint64_t *lines)
{
    const plait_job job = {.fn = count_lines,
                           .count = count,
                           .in_bytes = pages->bodies,
                           .out = lines,
                           .out_size = sizeof *lines,
                           .label = "fetch"};
    if (!succeeds(plait_map(&job)))
        return false;
    uint64_t total = 0;
    size_t longest = 0;
    for (size_t i = 0; i < count; i++) {
        total += lines[i];
        longest = lines[i] > lines[longest] ? i : longest;
    }
    printf("%zu requests, at most %zu at a time\n", count, pages->most_in_flight);
    printf("%" PRIu64 " lines; the longest page is /%zu, with %" PRIu64 "\n", total, longest + 1,
           lines[longest]);
    return fflush(stdout) == 0;
}

/* 0 if it is out of range. */
static size_t number(const char *text)
{
    char *end = NULL;
    const unsigned long value = strtoul(text, &end, 10);
    return *end == '\0' && value <= LAST_PAGE ? value : 0;
}

int main(int argc, char **argv)
{
    if (plait_is_worker())
        return plait_serve();
    if (argc == 2 && strcmp(argv[1], "--help") == 0)
        return fputs(usage, stdout) == EOF;
    const size_t count = argc > 1 ? number(argv[1]) : 10000;
    const size_t at_a_time = argc > 2 ? number(argv[2]) : 200;
    if (argc > 3 || count == 0 || at_a_time == 0) {
        fputs(usage, stderr);
        return 2;
    }

    client pages = {.bodies = calloc(count, sizeof *pages.bodies)};
    uint64_t *lines = calloc(count, sizeof *lines);
    bool ok = pages.bodies != NULL && lines != NULL;
    if (!ok)
        fputs("fetch: out of memory\n", stderr);
    ok = ok && download(&pages, count, at_a_time) && summarize(&pages, count, lines);
    for (size_t i = 0; pages.bodies != NULL && i < count; i++)
        free((void *)pages.bodies[i].data);
    free(pages.bodies);
    free(lines);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
