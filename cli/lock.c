/* plait lock: its arguments. */
#include "lock.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

static int parse_reach(const char *text, lock_request *request)
{
    const bool host = strcmp(text, "host") == 0;
    if (!host && strcmp(text, "cluster") != 0)
        return cli_usage("--reach is host or cluster, not \"%s\"", text);
    request->reach = host ? PLAIT_REACH_HOST : PLAIT_REACH_CLUSTER;
    request->reach_given = true;
    return CLI_OK;
}

static int parse_timeout(const char *text, lock_request *request)
{
    char *end = NULL;
    request->timeout = strtod(text, &end);
    if (end == text || *end != '\0' || !(request->timeout >= 0))
        return cli_usage("--timeout is a number of seconds, from 0, not \"%s\"", text);
    return CLI_OK;
}

typedef int action(const lock_request *request);

static int parse_option(int option, const char *word, lock_request *request, action **act)
{
    switch (option) {
    case 'r':
        return parse_reach(optarg, request);
    case 't':
        return parse_timeout(optarg, request);
    case 'j':
        request->json = true;
        return CLI_OK;
    case 's':
    case 'b':
        if (*act != lock_run)
            return cli_usage("give one of --status and --break, once");
        *act = option == 's' ? lock_status : lock_break;
        return CLI_OK;
    case 1:
        if (request->name != NULL)
            return cli_usage("unexpected \"%s\": give one name, and put -- before a command", word);
        request->name = word;
        return CLI_OK;
    case ':':
        return cli_usage("%s needs a value", word);
    default:
        return cli_usage("unknown option \"%s\"; see `plait lock --help`", word);
    }
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"reach", required_argument, NULL, 'r'}, {"timeout", required_argument, NULL, 't'},
        {"status", no_argument, NULL, 's'},      {"break", no_argument, NULL, 'b'},
        {"json", no_argument, NULL, 'j'},        {0},
    };
    lock_request request = {.reach = PLAIT_REACH_HOST, .timeout = PLAIT_FOREVER};
    action *act = lock_run;
    for (int at = optind, option; (option = getopt_long(argc, argv, "-:", options, NULL)) != -1;
         at = optind) {
        const int status = parse_option(option, argv[at], &request, &act);
        if (status != CLI_OK)
            return status;
    }
    /* What is left follows a "--". A name that starts with a dash comes that way too. */
    request.command = argv + optind;
    if (request.name == NULL && request.command[0] != NULL) {
        request.name = *request.command++;
        if (request.command[0] != NULL && strcmp(*request.command++, "--") != 0)
            return cli_usage("the lock's name comes before the --; see `plait lock --help`");
    }
    if (request.name == NULL)
        return cli_usage("name a lock; see `plait lock --help`");
    if (act == lock_run && request.command[0] == NULL)
        return cli_usage("give a command to run: plait lock NAME -- COMMAND...");
    if (act != lock_run && (request.command[0] != NULL || request.timeout != PLAIT_FOREVER))
        return cli_usage("--status and --break take no command and no --timeout");
    if (request.json && act != lock_status)
        return cli_usage("--json goes with --status");
    return act(&request);
}

static const cli_command lock_command = {
    "lock",
    "Run a command under a lock, or see who holds one",
    "Usage: plait lock [--reach host|cluster] [--timeout SECONDS] NAME -- COMMAND...\n"
    "       plait lock [--reach host|cluster] --status [--json] NAME\n"
    "       plait lock [--reach host|cluster] --break NAME\n"
    "\n"
    "Runs COMMAND while holding the lock NAME, which is a path if it has a \"/\". COMMAND gets "
    "the\n"
    "lock's token in PLAIT_LOCK_TOKEN, and is stopped if the lock is lost.\n"
    "\n"
    "  --reach R    whom to exclude: this machine's processes (host, the default), or those of\n"
    "               other machines too (cluster)\n"
    "  --timeout S  wait for at most S seconds; 0 only tries\n"
    "  --status     tell who holds the lock, at both reaches unless --reach names one\n"
    "  --break      free the lock by force, likewise\n"
    "\n"
    "The exit status is COMMAND's; 75 if the wait timed out; 76 if the lock was lost.\n",
    run,
};

CLI_COMMAND(lock_command);
