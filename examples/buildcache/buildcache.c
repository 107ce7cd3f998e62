/* A cache that many processes fill at once, in which each artefact is built exactly once.
 *
 *     buildcache [--cluster] DIRECTORY KEY... -- COMMAND...
 *
 * The artefact of a KEY is what `COMMAND... KEY` prints. For each key this prints "built" or
 * "cached", and the artefact's path. With --cluster, other machines may share DIRECTORY. */
#include <plait.h>

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A fixed set, so that lock files do not pile up as keys come and go. */
#define LOCKS 64U
#define LONGEST_KEY 80U

typedef struct cache {
    const char *directory;
    plait_reach reach;
    char **keys;
    char **command;
    size_t words;
} cache;

static void artefact_path(char path[PATH_MAX], const cache *c, const char *key)
{
    path += sprintf(path, "%s/", c->directory);
    for (const char *at = key; *at != '\0'; at++) {
        const unsigned char byte = (unsigned char)*at;
        const bool plain =
            isalnum(byte) || byte == '-' || byte == '_' || (byte == '.' && at != key);
        path += sprintf(path, plain ? "%c" : "%%%02x", byte);
    }
}

static unsigned lock_number(const char *key)
{
    uint32_t hash = 2166136261U;
    for (; *key != '\0'; key++)
        hash = (hash ^ (unsigned char)*key) * 16777619U;
    return hash % LOCKS;
}

/* Returns 0 or an errno value. */
static int spawn(pid_t *pid, char **words, int out)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    /* Worker threads block signals, and the command must not inherit that. */
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int number = posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    if (number == 0)
        number = posix_spawnp(pid, words[0], &actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return number;
}

static int run_command(const plait_call *call, char *key, int out)
{
    const cache *c = call->arg;
    char **words = calloc(c->words + 2, sizeof *words);
    if (words == NULL)
        return plait_fail(call, "out of memory");
    memcpy(words, c->command, c->words * sizeof *words);
    words[c->words] = key;
    pid_t pid = 0;
    const int number = spawn(&pid, words, out);
    free(words);
    if (number != 0)
        return plait_fail(call, "cannot run %s: %s", c->command[0], strerror(number));
    int status = 0;
    if (waitpid(pid, &status, 0) != pid || status != 0)
        return plait_fail(call, "%s failed on \"%s\"", c->command[0], key);
    return 0;
}

/* What a holder of this lock left when it died. */
static void remove_drafts(const cache *c, const char *key)
{
    char prefix[32];
    const int length = snprintf(prefix, sizeof prefix, ".draft-%u-", lock_number(key));
    DIR *entries = opendir(c->directory);
    if (entries == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(entries)) != NULL;)
        if (strncmp(entry->d_name, prefix, (size_t)length) == 0)
            unlinkat(dirfd(entries), entry->d_name, 0);
    closedir(entries);
}

/* Readers take no lock, so the artefact appears by rename: whole, or not at all. */
static int build(const plait_call *call, char *key, const char *path, plait_lock *lock)
{
    const cache *c = call->arg;
    char draft[PATH_MAX];
    /* With the token in its name, a draft is never shared with a holder that lost the lock. */
    snprintf(draft, sizeof draft, "%s/.draft-%u-%" PRIu64, c->directory, lock_number(key),
             plait_lock_token(lock));
    const int out = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (out < 0)
        return plait_fail(call, "cannot create %s: %s", draft, strerror(errno));
    int failed = run_command(call, key, out);
    if (!failed && plait_lock_check(lock) != PLAIT_OK)
        failed = plait_fail(call, "%s", plait_last_error()->message);
    if (!failed && (fsync(out) != 0 || rename(draft, path) != 0))
        failed = plait_fail(call, "cannot publish %s: %s", path, strerror(errno));
    close(out);
    if (failed)
        unlink(draft);
    return failed;
}

static int build_if_missing(const plait_call *call, char *key, const char *path, plait_lock *lock)
{
    PLAIT_LOCK_GUARD(guard, lock, PLAIT_FOREVER);
    if (guard.code != PLAIT_OK)
        return plait_fail(call, "%s", plait_last_error()->message);
    if (plait_lock_takeover(lock) != NULL)
        remove_drafts(call->arg, key);
    /* Whoever we waited for may have built it. */
    if (access(path, F_OK) == 0)
        return 0;
    *(bool *)call->out = true;
    return build(call, key, path, lock);
}

static int provide(const plait_call *call)
{
    const cache *c = call->arg;
    char *key = c->keys[call->index];
    *(bool *)call->out = false;
    if (key[0] == '\0' || strlen(key) > LONGEST_KEY)
        return plait_fail(call, "a key has from 1 to %u bytes", LONGEST_KEY);
    char path[PATH_MAX];
    artefact_path(path, c, key);
    if (access(path, F_OK) == 0)
        return 0;

    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s/.locks/%u", c->directory, lock_number(key));
    plait_lock *lock = NULL;
    if (plait_lock_open(&lock, name, c->reach) != PLAIT_OK)
        return plait_fail(call, "%s", plait_last_error()->message);
    const int failed = build_if_missing(call, key, path, lock);
    plait_lock_close(lock);
    return failed;
}

int main(int argc, char **argv)
{
    const bool cluster = argc > 1 && strcmp(argv[1], "--cluster") == 0;
    const int first = cluster ? 2 : 1;
    int dashes = first;
    while (dashes < argc && strcmp(argv[dashes], "--") != 0)
        dashes++;
    if (dashes < first + 2 || dashes + 1 >= argc || argv[first][0] == '\0' ||
        strlen(argv[first]) > PATH_MAX - 4 * LONGEST_KEY) {
        fputs("Usage: buildcache [--cluster] DIRECTORY KEY... -- COMMAND...\n", stderr);
        return 2;
    }
    const cache c = {argv[first], cluster ? PLAIT_REACH_CLUSTER : PLAIT_REACH_HOST,
                     argv + first + 1, argv + dashes + 1, (size_t)(argc - dashes - 1)};
    const size_t count = (size_t)(dashes - first - 1);
    bool *built = calloc(count, sizeof *built);
    if (built == NULL) {
        perror("buildcache");
        return 1;
    }
    const plait_job job = {
        .fn = provide, .count = count, .out = built, .out_size = sizeof *built, .arg = &c};
    const int code = plait_map(&job);
    if (code != PLAIT_OK)
        fprintf(stderr, "buildcache: %s\n", plait_last_error()->message);
    for (size_t i = 0; code == PLAIT_OK && i < count; i++) {
        char path[PATH_MAX];
        artefact_path(path, &c, c.keys[i]);
        printf("%s %s\n", built[i] ? "built" : "cached", path);
    }
    free(built);
    return code == PLAIT_OK && fflush(stdout) == 0 ? 0 : 1;
}
