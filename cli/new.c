/* plait new: writes a working plugin from a template. */
#include "cli.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The files of plugins/templates, which the build embeds. */
extern const unsigned char template_team[], template_launcher[], template_transport[],
    template_lock[], template_Makefile[];

#define PLACEHOLDER "example"

enum { LONGEST_NAME = 40 };

static const struct {
    const char *kind;
    const unsigned char *source;
} templates[] = {{"team", template_team},
                 {"launcher", template_launcher},
                 {"transport", template_transport},
                 {"lock", template_lock}};

static bool is_valid(const char *name)
{
    const size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-");
    return islower((unsigned char)name[0]) && name[length] == '\0' && length <= LONGEST_NAME;
}

/* False, with errno, if it fails. */
static bool write_file(const char *path, const unsigned char *template, const char *name)
{
    FILE *file = fopen(path, "wxe");
    if (file == NULL)
        return false;
    const char *text = (const char *)template;
    for (const char *at; (at = strstr(text, PLACEHOLDER)) != NULL; text = at + strlen(PLACEHOLDER))
        fprintf(file, "%.*s%s", (int)(at - text), text, name);
    fputs(text, file);
    const bool written = !ferror(file);
    return fclose(file) == 0 && written;
}

static int create(const char *name, const unsigned char *template)
{
    char source[2 * LONGEST_NAME + 16];
    char makefile[sizeof source];
    snprintf(source, sizeof source, "%s/%s.c", name, name);
    snprintf(makefile, sizeof makefile, "%s/Makefile", name);
    if (mkdir(name, 0777) != 0)
        return errno == EEXIST ? cli_fail("%s exists already; move it, or pick another name", name)
                               : cli_fail("cannot make the folder %s: %s", name, strerror(errno));
    if (!write_file(source, template, name) || !write_file(makefile, template_Makefile, name)) {
        const int status = cli_fail("cannot write in %s: %s", name, strerror(errno));
        unlink(source);
        unlink(makefile);
        rmdir(name);
        return status;
    }
    printf("Wrote %s and %s. To build and check it:\n\n    make -C %s check\n", source, makefile,
           name);
    return CLI_OK;
}

static int run(int argc, char **argv)
{
    const char *kind = "team";
    const cli_option options[] = {{"kind", .value = &kind}, {0}};
    cli_words words = {0};
    if (cli_parse(argc, argv, options, &words) != CLI_OK)
        return CLI_USAGE;
    if (words.count != 1)
        return cli_usage("give one name for the plugin");
    const char *name = words.at[0];
    if (!is_valid(name))
        return cli_usage("\"%s\" cannot name a plugin: use up to %d of a-z, 0-9, _ and -, starting "
                         "with a letter",
                         name, LONGEST_NAME);
    for (size_t i = 0; i < sizeof templates / sizeof *templates; i++)
        if (strcmp(kind, templates[i].kind) == 0)
            return create(name, templates[i].source);
    return cli_usage("--kind is team, launcher, transport or lock, not \"%s\"", kind);
}

static const cli_command new_command = {
    "new", "Start a plugin from a template",
    "Usage: plait new NAME [--kind KIND]\n"
    "Writes a working plugin and its Makefile into the new folder NAME.\n"
    "\n"
    "  --kind team       its workers are threads of the caller's process (the default)\n"
    "  --kind launcher   it starts workers somewhere with a command, such as srun\n"
    "  --kind transport  it carries messages to workers itself\n"
    "  --kind lock       it provides locks\n",
    run};
CLI_COMMAND(new_command);
