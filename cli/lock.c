/* plait lock: its arguments. */
#include "lock.h"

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

static int parse_slots(const char *text, lock_request *request)
{
    const unsigned long slots = strtoul(text, NULL, 10);
    if (text[strspn(text, "0123456789")] != '\0' || slots < 1 || slots > PLAIT_LOCK_SLOTS_MAX)
        return cli_usage("--slots is a whole number from 1 to %u, not \"%s\"", PLAIT_LOCK_SLOTS_MAX,
                         text);
    request->slots = (unsigned)slots;
    return CLI_OK;
}

static int run(int argc, char **argv)
{
    lock_request request = {.reach = PLAIT_REACH_HOST, .timeout = PLAIT_FOREVER};
    const char *reach = NULL;
    const char *timeout = NULL;
    const char *slots = NULL;
    bool status = false;
    bool force = false;
    const cli_option options[] = {
        {"reach", .value = &reach},      {"timeout", .value = &timeout},
        {"status", .flag = &status},     {"break", .flag = &force},
        {"json", .flag = &request.json}, {"shared", .flag = &request.shared},
        {"slots", .value = &slots},      {0}};
    cli_words words = {0};
    if (cli_parse(argc, argv, options, &words) != CLI_OK ||
        (reach != NULL && parse_reach(reach, &request) != CLI_OK) ||
        (slots != NULL && parse_slots(slots, &request) != CLI_OK) ||
        (timeout != NULL && parse_timeout(timeout, &request) != CLI_OK))
        return CLI_USAGE;
    if (request.shared && slots != NULL)
        return cli_usage("give one of --shared and --slots");
    if (status && force)
        return cli_usage("give one of --status and --break, once");
    if (words.before_dashes > 1)
        return cli_usage("unexpected \"%s\": give one name, and put -- before a command",
                         words.at[1]);
    request.name = words.before_dashes > 0 ? words.at[0] : NULL;
    /* What is left follows a "--". A name that starts with a dash comes that way too. */
    request.command = words.at + words.before_dashes;
    if (request.name == NULL && request.command[0] != NULL) {
        request.name = *request.command++;
        if (request.command[0] != NULL && strcmp(*request.command++, "--") != 0)
            return cli_usage("the lock's name comes before the --; see `plait lock --help`");
    }
    if (request.name == NULL)
        return cli_usage("name a lock; see `plait lock --help`");
    if (!status && !force && request.command[0] == NULL)
        return cli_usage("give a command to run: plait lock NAME -- COMMAND...");
    if ((status || force) && (request.command[0] != NULL || request.timeout != PLAIT_FOREVER))
        return cli_usage("--status and --break take no command and no --timeout");
    if (request.json && !status)
        return cli_usage("--json goes with --status");
    return status ? lock_status(&request) : force ? lock_break(&request) : lock_run(&request);
}

static const cli_command lock_command = {
    "lock",
    "Run a command under a lock, or see who holds one",
    "Usage: plait lock [--reach host|cluster] [--shared | --slots N] [--timeout SECONDS]\n"
    "                  NAME -- COMMAND...\n"
    "       plait lock [--reach host|cluster] --status [--json] NAME\n"
    "       plait lock [--reach host|cluster] [--slots N] --break NAME\n"
    "\n"
    "Runs COMMAND while holding the lock NAME, which is a path if it has a \"/\". COMMAND gets "
    "the\n"
    "lock's token in PLAIT_LOCK_TOKEN, and is stopped if the lock is lost.\n"
    "\n"
    "  --reach R    whom to exclude: this machine's processes (host, the default), or those of\n"
    "               other machines too (cluster)\n"
    "  --shared     hold it as a reader, beside other readers\n"
    "  --slots N    be one of at most N holders; COMMAND gets its slot in PLAIT_LOCK_SLOT\n"
    "  --timeout S  wait for at most S seconds; 0 only tries\n"
    "  --status     tell who holds the lock, at both reaches unless --reach names one\n"
    "  --break      free the lock by force, likewise\n"
    "\n"
    "The exit status is COMMAND's; 75 if the wait timed out; 76 if the lock was lost.\n",
    run,
};

CLI_COMMAND(lock_command);
