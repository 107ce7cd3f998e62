/* plait map: runs a command for each line of its input. */
#include "map.h"

#include "../plugins/check/suite.h"
#include "common/fd.h"
#include "common/size.h"

#include <ctype.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LONGEST_SHOWN ((size_t)200)

typedef struct options {
    const char *jobs, *backend, *output, *journal, *timeout, *retries;
    bool nul, keep_going, progress, dry_run;
} options;

typedef struct mapping {
    map_input input;
    pl_buffer arg;
    bool keep_going;
    bool has_bar;
    size_t failed;
    /* Without keep_going: the failures that the sink has yet to get, and may never. */
    pl_buffer untold;
} mapping;

static plait_cancel *cancel;
static volatile sig_atomic_t caught;

static void on_signal(int signal)
{
    if (caught == 0)
        caught = signal;
    plait_cancel_trigger(cancel);
}

static void catch_signals(void)
{
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    /* Or the statuses of commands would be lost. */
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < sizeof ending / sizeof *ending; i++) {
        struct sigaction old;
        if (sigaction(ending[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(ending[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
}

static int next_line(plait_feed *feed, void *context)
{
    return map_input_next(&((mapping *)context)->input, feed);
}

/* The library counts items from 0, where people count lines from 1. */
static const char *reason_of(const plait_error *error)
{
    const char *text = error->message;
    return strncmp(text, "item ", 5) == 0 ? text + 5 + strspn(text + 5, "0123456789 ") : text;
}

static void tell(mapping *self, size_t index, const plait_bytes *line, const char *reason)
{
    self->failed++;
    /* Where in our own code a command's time ran out is of no use. */
    const char *frame = strncmp(reason, "timed out", 9) == 0 ? strstr(reason, " in ") : NULL;
    const int length = (int)(frame != NULL ? (size_t)(frame - reason) : strlen(reason));
    if (self->has_bar)
        fputs("\r\033[K", stderr);
    if (line == NULL)
        cli_fail("line %zu %.*s", index + 1, length, reason);
    else
        cli_fail("line %zu (%.*s%s) %.*s", index + 1, (int)pl_min(line->size, LONGEST_SHOWN),
                 line->size > 0 ? (const char *)line->data : "",
                 line->size > LONGEST_SHOWN ? "..." : "", length, reason);
}

static const plait_error **untold_of(const mapping *self, size_t *count)
{
    *count = self->untold.size / sizeof(const plait_error *);
    return (const plait_error **)(void *)self->untold.data;
}

static void note_error(const plait_error *error, void *context)
{
    mapping *self = context;
    if (!self->keep_going && pl_buffer_reserve(&self->untold, sizeof(const plait_error *)))
        pl_buffer_add(&self->untold, &(const plait_error *){plait_error_keep(error)},
                      sizeof(const plait_error *));
}

static int take_result(const plait_result *result, void *context)
{
    mapping *self = context;
    if (result->error == NULL || caught != 0)
        return 0;
    tell(self, result->index, &result->in, reason_of(result->error));
    size_t count = 0;
    const plait_error **untold = untold_of(self, &count);
    for (size_t i = 0; i < count; i++) {
        if (untold[i] != NULL && untold[i]->index == result->index) {
            plait_error_free(untold[i]);
            untold[i] = NULL;
        }
    }
    return 0;
}

static void tell_untold(mapping *self)
{
    size_t count = 0;
    const plait_error **untold = untold_of(self, &count);
    for (size_t i = 0; i < count; i++) {
        if (untold[i] != NULL && caught == 0)
            tell(self, untold[i]->index, NULL, reason_of(untold[i]));
        plait_error_free(untold[i]);
    }
    pl_buffer_free(&self->untold);
}

/* Commands that print nothing would never find that the reader has gone. */
static void watch_reader(const plait_progress *progress, void *context)
{
    (void)context;
    struct pollfd out = {.fd = STDOUT_FILENO};
    if (progress->done != progress->total && pl_poll(&out, 1, 0) > 0 &&
        (out.revents & (POLLERR | POLLHUP)) != 0)
        on_signal(SIGPIPE);
}

static int conclude(mapping *self, int code)
{
    const plait_error *error = plait_error_keep(plait_last_error());
    tell_untold(self);
    const bool by_line = code == PLAIT_ECRASHED || code == PLAIT_ETIMEOUT || code == PLAIT_ELOST ||
                         code == PLAIT_EFAILED;
    if (caught != 0) {
        signal(caught, SIG_DFL);
        raise(caught);
    } else if (code != PLAIT_OK && (!by_line || self->failed == 0 || self->input.failed)) {
        cli_fail("%s", error->message);
        if (strstr(error->message, map_task_name()) != NULL)
            cli_fail("a cluster's workers run only their own command: start some with "
                     "`plait worker -- plait map -- COMMAND...`, in the same words");
    } else if (code != PLAIT_OK && self->keep_going) {
        cli_fail("%zu of the commands failed", self->failed);
    } else if (code != PLAIT_OK) {
        cli_fail("stopped at the first failure; --keep-going runs every line");
    }
    plait_error_free(error);
    return code == PLAIT_OK && caught == 0 ? CLI_OK : CLI_FAILED;
}

static void add_setting(pl_buffer *settings, const char *key, const char *value)
{
    if (value == NULL)
        return;
    pl_buffer_printf(settings, " %s=\"", key);
    for (; *value != '\0'; value++)
        pl_buffer_printf(settings, "%s%c", *value == '"' || *value == '\\' ? "\\" : "", *value);
    pl_buffer_printf(settings, "\"");
}

/* Pushes a scope, whatever it returns. */
static int push_settings(const options *given)
{
    pl_buffer settings = {0};
    pl_buffer_printf(&settings, "%s", given->output == NULL ? "output?=ordered" : "");
    add_setting(&settings, "output", given->output);
    add_setting(&settings, "workers", given->jobs);
    add_setting(&settings, "backend", given->backend);
    add_setting(&settings, "journal", given->journal);
    add_setting(&settings, "progress", given->progress ? "on" : NULL);
    const int code = plait_push(settings.failed ? "" : settings.data);
    const int status = settings.failed    ? cli_fail("out of memory")
                       : code != PLAIT_OK ? cli_usage("%s", plait_last_error()->message)
                                          : CLI_OK;
    pl_buffer_free(&settings);
    return status;
}

static bool is_set_to(const char *key, const char *text)
{
    plait_value value;
    return plait_setting_get(key, &value) == PLAIT_OK && strcmp(value.text, text) == 0;
}

static int run_lines(mapping *self, plait_job *job)
{
    if (plait_cancel_new(&cancel) != PLAIT_OK)
        return cli_fail("%s", plait_last_error()->message);
    catch_signals();
    self->has_bar = is_set_to("progress", "on") && isatty(STDERR_FILENO);
    job->needs = PLAIT_NEED_ISOLATION;
    job->keep_going = self->keep_going;
    job->unordered = !is_set_to("output", "ordered");
    job->cancel = cancel;
    job->source = next_line;
    job->sink = take_result;
    job->on_error = note_error;
    job->on_progress = watch_reader;
    job->context = self;
    return conclude(self, plait_stream(job));
}

/* As a shell would read it back. */
static void print_word(const char *word)
{
    static const char plain[] = "%+,-./:@_";
    const size_t size = strlen(word);
    bool bare = size > 0;
    for (const char *at = word; bare && *at != '\0'; at++)
        bare = isalnum((unsigned char)*at) || strchr(plain, *at) != NULL;
    const bool printable = pl_printable_prefix(word, size) == size;
    fputs(bare ? "" : printable ? "'" : "$'", stdout);
    for (const unsigned char *at = (const unsigned char *)word; *at != '\0'; at++) {
        if (printable && *at == '\'')
            fputs("'\\''", stdout);
        else if (printable || (isprint(*at) && *at != '\'' && *at != '\\'))
            putchar(*at);
        else
            printf("\\%03o", *at);
    }
    fputs(bare ? "" : "'", stdout);
}

static int print_commands(mapping *self)
{
    for (size_t index = 0; !ferror(stdout);) {
        plait_feed feed = {0};
        const int code = map_input_next(&self->input, &feed);
        if (code == PLAIT_END)
            break;
        if (code == PLAIT_AGAIN) {
            fflush(stdout);
            pl_poll(&(struct pollfd){.fd = feed.fd, .events = POLLIN}, 1, PLAIT_FOREVER);
            continue;
        }
        if (code != PLAIT_OK)
            return cli_fail("%s", plait_last_error()->message);
        const plait_bytes line = {feed.data, feed.size};
        if (map_line_flaw(line) != NULL) {
            self->failed++;
            cli_fail("line %zu would fail: %s", ++index, map_line_flaw(line));
            continue;
        }
        char **words = map_words(self->arg.data, line);
        if (words == NULL)
            return cli_fail("out of memory");
        for (char **word = words; *word != NULL; word++) {
            print_word(*word);
            putchar(word[1] != NULL ? ' ' : '\n');
        }
        free(words);
        index++;
    }
    return self->failed == 0 ? CLI_OK : CLI_FAILED;
}

static int read_numbers(const options *given, plait_job *job)
{
    char *end = NULL;
    if (given->timeout != NULL) {
        job->timeout = strtod(given->timeout, &end);
        if (*end != '\0' || !(job->timeout > 0 && job->timeout <= 1e9))
            return cli_usage("--timeout takes a number of seconds above 0, not \"%s\"",
                             given->timeout);
    }
    if (given->retries != NULL) {
        const unsigned long retries = strtoul(given->retries, &end, 10);
        if (!isdigit((unsigned char)given->retries[0]) || *end != '\0' || retries > INT_MAX)
            return cli_usage("--retries takes a count, not \"%s\"", given->retries);
        job->retries = (unsigned)retries;
    }
    return CLI_OK;
}

static int run(int argc, char **argv)
{
    options given = {0};
    const cli_option all[] = {{.name = "jobs", .value = &given.jobs, .letter = 'j'},
                              {.name = "null", .flag = &given.nul, .letter = '0'},
                              {.name = "backend", .value = &given.backend},
                              {.name = "output", .value = &given.output},
                              {.name = "journal", .value = &given.journal},
                              {.name = "timeout", .value = &given.timeout},
                              {.name = "retries", .value = &given.retries},
                              {.name = "keep-going", .flag = &given.keep_going},
                              {.name = "progress", .flag = &given.progress},
                              {.name = "dry-run", .flag = &given.dry_run},
                              {0}};
    cli_words words = {.are_command = true};
    plait_job job = {0};
    int status = cli_parse(argc, argv, all, &words);
    if (status == CLI_OK && words.count == 0)
        status = cli_usage("map needs a command; see `plait map --help`");
    if (status == CLI_OK)
        status = read_numbers(&given, &job);
    if (status != CLI_OK)
        return status;

    static mapping self;
    self.input.separator = given.nul ? '\0' : '\n';
    self.keep_going = given.keep_going;
    if (!map_task_prepare(words.at, &self.arg, &job))
        return cli_fail("out of memory");
    check_withdraw_tasks();
    if (plait_is_worker())
        return plait_serve();
    status = push_settings(&given);
    if (status == CLI_OK)
        status = given.dry_run ? print_commands(&self) : run_lines(&self, &job);
    plait_pop();
    return status;
}

static const cli_command map = {
    .name = "map",
    .summary = "Run a command for each line of standard input",
    .help = "Usage: plait map [-j N] [-0] [OPTION...] -- COMMAND [ARGUMENT...]\n"
            "\n"
            "Runs COMMAND for each line of standard input, several at a time. The line takes\n"
            "the place of every {}, or else is the last argument. No shell reads it. What\n"
            "each command prints comes out whole, in the order of the lines.\n"
            "\n"
            "  -j, --jobs N       run N at a time; by default, one for each CPU\n"
            "  -0, --null         lines end with NUL bytes, as from `find -print0`\n"
            "  --backend NAME     where they run: fork, exec, ssh or remote\n"
            "  --output ordered   print in the order of the lines (the default)\n"
            "  --output grouped   print as each command ends\n"
            "  --output direct    let commands print as they run\n"
            "  --timeout S        kill a command after S seconds\n"
            "  --retries N        run a command that fails up to N more times\n"
            "  --keep-going       run the lines after one that has failed\n"
            "  --journal DIR      record finished lines, and skip those recorded before\n"
            "  --progress         show a count on standard error\n"
            "  --dry-run          print the commands, and run none\n"
            "\n"
            "A cluster runs it on workers that were started with the same command:\n"
            "\n"
            "    plait worker -- plait map -- COMMAND [ARGUMENT...]\n"
            "\n"
            "The status is 0 if every command succeeded, 1 if not, and 2 for a bad option.\n",
    .run = run,
};
CLI_COMMAND(map);
