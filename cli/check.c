/* plait check: the conformance suite. */
#include "check.h"
#include "cli.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct options {
    const char *subject; /* a plugin's name or file */
    const char *filter;
    const char *skip;
    const char *launcher;
    const char *only; /* --run */
    const char *timeout_text;
    double timeout;
    bool tap;
    bool list;
    bool fail_fast;
    char plugin[NAME_MAX + 1];
    char self[PATH_MAX];
} options;

/* Copies the next of some comma-separated patterns; false after the last. */
static bool next_pattern(const char **patterns, char *pattern, size_t size)
{
    if (*patterns == NULL)
        return false;
    const size_t length = strcspn(*patterns, ",");
    snprintf(pattern, size, "%.*s", (int)length, *patterns);
    *patterns = (*patterns)[length] == ',' ? *patterns + length + 1 : NULL;
    return true;
}

static bool matches(const char *patterns, const char *name)
{
    for (char pattern[256]; next_pattern(&patterns, pattern, sizeof pattern);)
        if (fnmatch(pattern, name, FNM_LEADING_DIR) == 0)
            return true;
    return false;
}

static const check *first_match(const char *patterns)
{
    const check *each = NULL;
    for (size_t i = 0; (each = check_at(i)) != NULL && !matches(patterns, each->name);)
        i++;
    return each;
}

static int validate(const char *patterns)
{
    for (char pattern[256]; next_pattern(&patterns, pattern, sizeof pattern);)
        if (first_match(pattern) == NULL)
            return cli_usage("no check matches \"%s\"; see `plait check --list`", pattern);
    return CLI_OK;
}

static bool chosen(const options *given, const check *which)
{
    return (given->filter == NULL || matches(given->filter, which->name)) &&
           !matches(given->skip, which->name);
}

static int parse(int argc, char **argv, options *given)
{
    const cli_option known[] = {{"filter", .value = &given->filter},
                                {"skip", .value = &given->skip},
                                {"launcher", .value = &given->launcher},
                                {"run", .value = &given->only},
                                {"timeout", .value = &given->timeout_text},
                                {"tap", .flag = &given->tap},
                                {"list", .flag = &given->list},
                                {"fail-fast", .flag = &given->fail_fast},
                                {0}};
    cli_words words = {0};
    if (cli_parse(argc, argv, known, &words) != CLI_OK)
        return CLI_USAGE;
    given->subject = words.at[0];
    char *end = NULL;
    given->timeout = strtod(given->timeout_text, &end);
    if (*end != '\0' || !(given->timeout > 0 && given->timeout <= 86400))
        return cli_usage("--timeout takes seconds, above 0 and up to 86400, not \"%s\"",
                         given->timeout_text);
    if (words.count != (given->list ? 0 : 1))
        return cli_usage(given->list ? "--list takes no plugin" : "name one plugin, or its file");
    if (validate(given->filter) != CLI_OK || validate(given->skip) != CLI_OK)
        return CLI_USAGE;
    return validate(given->only);
}

/* A file is checked by its name, with its directory first in the plugin path. */
static int find_file(const char *path, options *given)
{
    static const char prefix[] = "plait-";
    static const char suffix[] = ".so";
    const char *slash = strrchr(path, '/');
    const char *file = slash != NULL ? slash + 1 : path;
    const char *dot = strrchr(file, '.');
    if (strncmp(file, prefix, strlen(prefix)) != 0 || dot == NULL || strcmp(dot, suffix) != 0)
        return cli_usage("%s is not a plugin's file, which is called plait-NAME.so", path);
    if (access(path, R_OK) != 0)
        return cli_fail("cannot read %s: %s", path, strerror(errno));
    file += strlen(prefix);
    snprintf(given->plugin, sizeof given->plugin, "%.*s", (int)(dot - file), file);

    char parent[PATH_MAX];
    char directory[PATH_MAX];
    snprintf(parent, sizeof parent, "%.*s.", slash != NULL ? (int)(slash + 1 - path) : 0, path);
    if (realpath(parent, directory) == NULL)
        return cli_fail("cannot resolve %s: %s", path, strerror(errno));
    if (strchr(directory, ':') != NULL)
        return cli_fail("%s has a colon, so it cannot be in the plugin path", directory);
    const char *others = getenv("PLAIT_PLUGIN_PATH");
    const bool more = others != NULL && others[0] != '\0';
    char *list = NULL;
    if (asprintf(&list, "%s%s%s", directory, more ? ":" : "", more ? others : "") < 0)
        return cli_fail("out of memory");
    const int failed = setenv("PLAIT_PLUGIN_PATH", list, 1);
    free(list);
    return failed ? cli_fail("out of memory") : CLI_OK;
}

static int find_plugin(const char *given_name, options *given)
{
    const ssize_t length = readlink("/proc/self/exe", given->self, sizeof given->self - 1);
    if (length < 0)
        return cli_fail("cannot find this program's file in /proc: %s", strerror(errno));
    if (strpbrk(given_name, "/.") != NULL)
        return find_file(given_name, given);
    snprintf(given->plugin, sizeof given->plugin, "%s", given_name);
    return CLI_OK;
}

/* The words from LAUNCHED on run one check; those before them put the launcher in front. */
enum { LAUNCHED = 4 };

typedef struct command {
    const char *words[LAUNCHED + 9];
} command;

static command command_for(const options *given, const check *which, const char *script)
{
    return (command){{"/bin/sh", "-c", script, "launcher", given->self, "check", "--run",
                      which->name, "--timeout", given->timeout_text, "--", given->plugin, NULL}};
}

static void supervise(const options *given, const check *which, const char *script,
                      check_outcome *outcome)
{
    const command line = command_for(given, which, script);
    const char *const *words = line.words + (script != NULL ? 0 : LAUNCHED);
    check_supervise(which, (char *const *)words, given->timeout, outcome);
}

static int run_all(const options *given)
{
    char *script = NULL;
    if (given->launcher != NULL && asprintf(&script, "exec %s \"$@\"", given->launcher) < 0)
        return cli_fail("out of memory");
    cli_report report = {.tap = given->tap};
    check_outcome outcome;
    supervise(given, check_at(0), NULL, &outcome);
    cli_report_add(&report, check_at(0), &outcome);
    const bool loaded = outcome.verdict == CHECK_PASSED;
    const unsigned long traits = loaded ? strtoul(outcome.detail, NULL, 10) : 0;

    bool any = !loaded || chosen(given, check_at(0));
    const check *which = NULL;
    for (size_t i = 1; loaded && (which = check_at(i)) != NULL; i++) {
        if ((which->needs & ~traits) != 0 || !chosen(given, which))
            continue;
        any = true;
        supervise(given, which, script, &outcome);
        cli_report_add(&report, which, &outcome);
        if (given->fail_fast && report.failed > 0)
            break;
    }
    free(script);
    cli_report_end(&report, given->plugin);
    if (!any)
        return cli_fail("none of the chosen checks applies to what \"%s\" claims", given->plugin);
    return report.failed > 0 ? CLI_FAILED : CLI_OK;
}

static int list_checks(const options *given)
{
    const check *which = NULL;
    for (size_t i = 0; (which = check_at(i)) != NULL; i++)
        if (chosen(given, which))
            printf("%-24s %s\n", which->name, which->promise);
    return CLI_OK;
}

static int run(int argc, char **argv)
{
    options given = {.timeout_text = "30"};
    int status = parse(argc, argv, &given);
    if (status != CLI_OK)
        return status;
    if (given.list)
        return list_checks(&given);
    status = find_plugin(given.subject, &given);
    if (status != CLI_OK)
        return status;
    if (given.only == NULL)
        return plait_is_worker() ? plait_serve() : run_all(&given);
    const check *which = first_match(given.only);
    const command again = command_for(&given, which, NULL);
    return check_run(which, given.plugin, given.timeout, (char *const *)again.words + LAUNCHED);
}

static const cli_command check_command = {
    "check", "Test a plugin against every promise that it claims",
    "Usage: plait check [OPTION]... NAME|PATH\n"
    "Runs the conformance suite on a plugin, given by its name or as a file plait-NAME.so.\n"
    "\n"
    "  --filter PATTERNS   run only these checks: names, groups or globs, separated by commas\n"
    "  --skip PATTERNS     leave these out\n"
    "  --list              list the checks, and run none\n"
    "  --tap               report in the Test Anything Protocol\n"
    "  --fail-fast         stop at the first failure\n"
    "  --timeout SECONDS   the time limit of each check (30)\n"
    "  --launcher COMMAND  start each check with this shell command, such as 'mpirun -n 3'\n"
    "  --run CHECK         run one check in this very process, as under a debugger\n",
    run};
CLI_COMMAND(check_command);
