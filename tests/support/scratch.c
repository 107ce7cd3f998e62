#include "support/scratch.h"

#include "support/support.h"

#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>

static char current[64];

const char *scratch(void)
{
    if (current[0] == '\0')
        snprintf(current, sizeof current, "%s", test_directory());
    return current;
}

const char *scratch_renew(void)
{
    static const char *top;
    static unsigned count;
    if (top == NULL)
        top = test_directory();
    snprintf(current, sizeof current, "%s/%u", top, count++);
    CHECK(chmod(top, 0755) == 0 && mkdir(current, 0755) == 0);
    return current;
}

const char *format(const char *pattern, ...)
{
    static char texts[16][PATH_MAX];
    static atomic_size_t used;
    char *text = texts[used++ % (sizeof texts / sizeof *texts)];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(text, sizeof *texts, pattern, arguments);
    va_end(arguments);
    return text;
}

const char *scratch_path(const char *name)
{
    return format("%s/%s", scratch(), name);
}

const char *write_bytes(const char *name, const void *bytes, size_t size)
{
    char *path = (char *)scratch_path(name);
    for (char *slash = path + strlen(scratch()); (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        mkdir(path, 0755);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    CHECK(file != NULL);
    CHECK(fwrite(bytes, 1, size, file) == size);
    CHECK(fclose(file) == 0);
    return path;
}

const char *write_file(const char *name, const char *text)
{
    return write_bytes(name, text, strlen(text));
}

const char *read_file(const char *name)
{
    static char text[8192];
    FILE *file = fopen(scratch_path(name), "re");
    CHECK(file != NULL);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

bool exists(const char *name)
{
    struct stat info;
    return lstat(scratch_path(name), &info) == 0;
}

void make_directory(const char *name)
{
    CHECK(mkdir(scratch_path(name), 0755) == 0);
}
