#include "pool.h"

#include "digest.h"

#include "common/library.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Adds the name and the build of the program, or of a task. */
static void describe(const char *name, const char *build, void *description)
{
    pl_buffer_add(description, name, strlen(name) + 1);
    pl_buffer_add(description, build, strlen(build) + 1);
}

int remote_pool_describe(remote_pool *pool)
{
    describe(program_invocation_short_name, remote_host->transport->build(), &pool->description);
    int code = remote_host->transport->tasks(describe, &pool->description);
    if (code != PLAIT_OK)
        return code;
    if (pool->description.failed)
        return remote_fail_memory();
    plait_bytes named = remote_pool_description(pool);
    (void)remote_pool_next(&named);
    unsigned char digest[REMOTE_DIGEST_SIZE];
    code = remote_digest(digest, named);
    pool->id = 0;
    for (size_t i = 0; code == PLAIT_OK && i < sizeof pool->id; i++)
        pool->id = pool->id << 8 | digest[i];
    pool->id |= 1;
    return code;
}

void remote_pool_free(remote_pool *pool)
{
    pl_buffer_free(&pool->description);
    free(pool->workers);
    *pool = (remote_pool){0};
}

const char *remote_pool_next(plait_bytes *description)
{
    const char *text = description->data;
    const char *end = text == NULL ? NULL : memchr(text, '\0', description->size);
    if (end == NULL)
        return NULL;
    *description = (plait_bytes){end + 1, description->size - (size_t)(end + 1 - text)};
    return text;
}

remote_match remote_pool_match(plait_bytes description, const char *task, const char *build)
{
    remote_match match = {.fit = REMOTE_FIT_UNRELATED, .ours = remote_host->transport->build()};
    match.program = remote_pool_next(&description);
    match.theirs = remote_pool_next(&description);
    if (match.program == NULL || match.theirs == NULL)
        return match;
    const bool same_program = strcmp(match.theirs, match.ours) == 0;
    const bool same_name = strcmp(match.program, program_invocation_short_name) == 0;
    const char *name;
    const char *found = NULL;
    while ((name = remote_pool_next(&description)) != NULL) {
        const char *its_build = remote_pool_next(&description);
        if (its_build != NULL && strcmp(name, task) == 0 &&
            (found == NULL || strcmp(its_build, build) == 0))
            found = its_build;
    }
    if (found == NULL) {
        match.fit = same_program || same_name ? REMOTE_FIT_NO_TASK : REMOTE_FIT_UNRELATED;
        return match;
    }
    /* Workers of libraries serve any program. A task of their program's own build is Plait's. */
    if (strcmp(match.program, PL_SERVE_PROGRAM) == 0) {
        const bool fits = strcmp(found, build) == 0 || strcmp(found, match.theirs) == 0;
        return (remote_match){fits ? REMOTE_FIT_EXACT : REMOTE_FIT_OTHER_BUILD, "library", found,
                              build};
    }
    match.fit = same_program || same_name ? REMOTE_FIT_OTHER_BUILD : REMOTE_FIT_OTHER_PROGRAM;
    if (strcmp(found, build) != 0) {
        match.theirs = found;
        match.ours = build;
    } else if (same_program) {
        match.fit = REMOTE_FIT_EXACT;
    }
    return match;
}
