/* The ssh backend: a launcher that starts workers on other machines with the ssh on the PATH. */
#include "common/buffer.h"

#include <plait/plugin.h>

#include <stdlib.h>
#include <string.h>

enum { LONGEST_HOST = 255, MOST_WORKERS = 1024, MOST_OPTIONS = 64 };

#define BLANKS " \t\r\n"
#define URL "ssh://"

static const plait_host *host;

/* The first value of an option counts, so these beat the user's config file. */
static const char *const fixed_options[] = {
    "-T",                        /* a terminal would change the bytes */
    "-oBatchMode=yes",           /* nobody is there to answer a prompt */
    "-oClearAllForwardings=yes", /* no port is opened */
    "-oForwardX11=no",           /* nor that of a display */
    "-oControlMaster=no",        /* the user's other sessions must not depend on this one */
    "-oRemoteCommand=none",      /* ssh refuses to have two commands */
    "-oLogLevel=ERROR",          /* the cause of a failure, and no banner */
};

enum { FIXED_OPTIONS = sizeof fixed_options / sizeof *fixed_options };

static int refuse(const plait_value *list, const char *entry, const char *why)
{
    return host->fail(PLAIT_ECONFIG, "bad host \"%s\" in ssh.hosts (from %s): %s", entry,
                      list->origin, why);
}

/* The colon before the count, or NULL. Those of an IPv6 address and of a URL's port are none. */
static char *find_count(char *entry)
{
    const bool url = strncmp(entry, URL, strlen(URL)) == 0;
    char *bracket = strrchr(entry, ']');
    char *colon = strchr(bracket != NULL ? bracket : entry + (url ? strlen(URL) : 0), ':');
    if (colon != NULL && url)
        return strchr(colon + 1, ':');
    return colon != NULL && strchr(colon + 1, ':') == NULL ? colon : NULL;
}

/* Outside a URL, ssh takes an IPv6 address without its brackets. */
static void drop_brackets(char *name)
{
    char *open = strchr(name, '[');
    const size_t size = open != NULL ? strlen(open) : 0;
    if (open == NULL || open[size - 1] != ']' || strncmp(name, URL, strlen(URL)) == 0)
        return;
    memmove(open, open + 1, size - 2);
    open[size - 2] = '\0';
}

/* ssh may give a name to a shell, as the %h of a ProxyCommand. */
static bool is_plain(const char *name)
{
    for (const unsigned char *at = (const unsigned char *)name; *at != '\0'; at++)
        if (*at <= ' ' || *at == 0x7f || strchr("'\"`$\\;&|<>(){}*?!#~", *at) != NULL)
            return false;
    return name[0] != '\0' && name[0] != '-' && strstr(name, "@-") == NULL;
}

static int add_host(plait_roster *roster, const plait_value *list, const char *entry, long workers)
{
    char name[LONGEST_HOST + 1];
    memcpy(name, entry, strlen(entry) + 1);
    char *colon = find_count(name);
    if (colon != NULL) {
        *colon++ = '\0';
        workers = colon[strspn(colon, "0123456789")] == '\0' ? strtol(colon, NULL, 10) : 0;
        if (workers < 1 || workers > MOST_WORKERS)
            return refuse(list, entry,
                          "a number of workers, from 1 to 1024, follows the colon; for a port, "
                          "write " URL "HOST:PORT");
    }
    drop_brackets(name);
    if (!is_plain(name))
        return refuse(list, entry, "it is not the name of a host");
    return roster->add(roster, name, (unsigned)workers);
}

static int list_hosts(plait_roster *roster)
{
    plait_value list;
    plait_value workers;
    plait_value idle;
    if (host->setting("ssh.hosts", &list) != PLAIT_OK ||
        host->setting("ssh.workers", &workers) != PLAIT_OK ||
        host->setting("ssh.idle", &idle) != PLAIT_OK)
        return host->last_error()->code;
    roster->keeping->idle = idle.seconds;

    const char *at = list.text + strspn(list.text, "," BLANKS);
    if (*at == '\0')
        return host->fail(PLAIT_ECONFIG, "backend \"ssh\" has no hosts; set ssh.hosts, as in "
                                         "PLAIT_SSH_HOSTS=ash,birch:8");
    int code = PLAIT_OK;
    while (code == PLAIT_OK && *at != '\0') {
        const size_t size = strcspn(at, "," BLANKS);
        char entry[LONGEST_HOST + 1] = "";
        memcpy(entry, at, size < LONGEST_HOST ? size : LONGEST_HOST);
        code = size <= LONGEST_HOST ? add_host(roster, &list, entry, (long)workers.integer)
                                    : refuse(&list, entry, "it is too long");
        at += size + strspn(at + size, "," BLANKS);
    }
    return code;
}

/* For any login shell: csh reads ! and fish reads \ even between single quotes. */
static void add_quoted(pl_buffer *line, const char *word)
{
    pl_buffer_add(line, " '", 2);
    for (; *word != '\0'; word++) {
        if (strchr("'\\!", *word) != NULL)
            pl_buffer_add(line, (const char[]){'\'', '\\', *word, '\''}, 4);
        else
            pl_buffer_add(line, word, 1);
    }
    pl_buffer_add(line, "'", 1);
}

static int run_ssh(plait_launch *launch, char *options, const char *line)
{
    const char *words[1 + MOST_OPTIONS + FIXED_OPTIONS + 4] = {"ssh"};
    size_t count = 1;
    for (char *rest = NULL; (words[count] = strtok_r(options, BLANKS, &rest)) != NULL;
         options = NULL)
        if (count++ > MOST_OPTIONS)
            return host->fail(PLAIT_ECONFIG, "ssh.options has over %d words", MOST_OPTIONS);
    for (size_t i = 0; i < FIXED_OPTIONS; i++)
        words[count++] = fixed_options[i];
    words[count++] = "--";
    words[count++] = launch->host;
    words[count] = line;
    return launch->run(launch, words, NULL);
}

static int start(plait_launch *launch)
{
    plait_value options;
    plait_value program;
    if (host->setting("ssh.options", &options) != PLAIT_OK ||
        host->setting("ssh.program", &program) != PLAIT_OK)
        return host->last_error()->code;

    pl_buffer line = {0};
    pl_buffer_add(&line, "exec", 4);
    for (size_t i = 0; launch->command[i] != NULL; i++)
        add_quoted(&line, i == launch->file && program.text[0] != '\0' ? program.text
                                                                       : launch->command[i]);
    pl_buffer_add(&line, "", 1);
    char *words = strdup(options.text);
    const int code = words != NULL && !line.failed ? run_ssh(launch, words, line.data)
                                                   : host->fail(PLAIT_ENOMEM, "out of memory");
    free(words);
    pl_buffer_free(&line);
    return code;
}

static const plait_setting settings[] = {
    {"hosts", PLAIT_SETTING_TEXT, PLAIT_SETTING_LOCAL, "",
     "The machines, as ssh knows them, with commas between; NAME:N has N workers", NULL},
    {"workers", PLAIT_SETTING_INTEGER, PLAIT_SETTING_LOCAL, "0",
     "The workers on a host that has no count of its own; 0 is one for each of its CPUs", "..1024"},
    {"program", PLAIT_SETTING_TEXT, PLAIT_SETTING_LOCAL, "",
     "Where the hosts have the program, or the task's library; empty is the same path as here",
     NULL},
    {"options", PLAIT_SETTING_TEXT, PLAIT_SETTING_LOCAL, "",
     "More arguments for ssh, with spaces between, such as -F FILE", NULL},
    {"idle", PLAIT_SETTING_DURATION, PLAIT_SETTING_LOCAL, "1m",
     "How long connections and workers wait for another job", NULL},
    {0}};

static const plait_launcher launcher = {
    .size = sizeof launcher, .start = start, .hosts = list_hosts};

static const plait_plugin plugin = {.size = sizeof plugin,
                                    .level = 2,
                                    .name = "ssh",
                                    .summary = "Processes on other machines, through ssh",
                                    .settings = settings,
                                    .launcher = &launcher};

const plait_plugin *plait_plugin_init(const plait_host *given)
{
    host = given;
    return &plugin;
}
