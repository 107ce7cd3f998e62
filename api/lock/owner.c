#include "lock/owner.h"

#include "base/error.h"
#include "lock/name.h"
#include "lock/readers.h"
#include "settings/log.h"

#include <stdio.h>
#include <string.h>

typedef struct holders {
    char owner[PLAIT_LOCK_TEXT_MAX];
    pl_buffer readers; /* each with its NUL */
    size_t count;      /* of readers */
} holders;

static void add_reader(const char *who, void *context)
{
    holders *found = context;
    pl_buffer_printf(&found->readers, "%.*s%c", (int)PLAIT_LOCK_TEXT_MAX - 1, who, 0);
    found->count++;
}

/* The caller frees `readers`, whatever it returns. */
static int find_holders(pl_lock_state *state, holders *found)
{
    if (state->backend.owner == NULL)
        return pl_fail(PLAIT_EUNSUPPORTED, "backend \"%s\" cannot tell who holds a lock",
                       state->plugin->plugin.name);
    int code =
        state->backend.owner(state->backend_state, state->name, found->owner, sizeof found->owner);
    found->owner[sizeof found->owner - 1] = '\0';
    if (code == PLAIT_OK && (found->owner[0] != '\0' || pl_readers_native(state)))
        code = pl_readers_list(state, add_reader, found);
    return code == PLAIT_OK && found->readers.failed ? pl_fail_memory() : code;
}

int pl_owner_list(pl_lock_state *state, plait_lock_holder_fn *fn, void *context)
{
    holders found = {0};
    const int code = find_holders(state, &found);
    const bool shared = found.count != 0;
    const size_t count = code != PLAIT_OK ? 0 : shared ? found.count : found.owner[0] != '\0';
    const char *who = shared ? found.readers.data : found.owner;
    for (size_t i = 0; i < count; i++, who += strlen(who) + 1) {
        char clean[4 * PLAIT_LOCK_TEXT_MAX];
        pl_owner_clean(clean, sizeof clean, who);
        fn(clean, shared, context);
    }
    pl_buffer_free(&found.readers);
    return code;
}

int pl_owner_read(pl_lock_state *state, char owner[PLAIT_LOCK_TEXT_MAX])
{
    holders found = {0};
    const int code = find_holders(state, &found);
    snprintf(owner, PLAIT_LOCK_TEXT_MAX, "%s", code == PLAIT_OK ? found.owner : "");
    const char *who = found.readers.data;
    int length = 0;
    if (code == PLAIT_OK && found.count > 1)
        length = snprintf(owner, PLAIT_LOCK_TEXT_MAX, "%zu holders: ", found.count);
    for (size_t i = 0; code == PLAIT_OK && i < found.count && length < (int)PLAIT_LOCK_TEXT_MAX;
         i++, who += strlen(who) + 1)
        length += snprintf(owner + length, PLAIT_LOCK_TEXT_MAX - (size_t)length, "%s%s",
                           i > 0 ? ", " : "", who);
    pl_buffer_free(&found.readers);
    return code;
}

void pl_owner_clean(char *text, size_t size, const char *words)
{
    pl_buffer clean = {0};
    pl_buffer_add_printable(&clean, words, strnlen(words, PLAIT_LOCK_TEXT_MAX));
    const char *from = clean.failed ? "another holder" : clean.size != 0 ? clean.data : "";
    size_t length = strnlen(from, size - 1);
    while (length > 0 && ((unsigned char)from[length] & 0xc0U) == 0x80U)
        length--;
    memcpy(text, from, length);
    text[length] = '\0';
    pl_buffer_free(&clean);
}

static void add_shell_word(pl_buffer *out, const char *word)
{
    pl_buffer_add(out, "'", 1);
    for (; *word != '\0'; word++)
        pl_buffer_add(out, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    pl_buffer_add(out, "'", 1);
}

void pl_owner_log(const plait_lock *lock, const char *owner, double waited)
{
    const pl_lock_state *state = lock->state;
    pl_buffer advice = {0};
    if (state->backend.evict == NULL || state->backend.extent < PLAIT_LOCK_HOST) {
        pl_buffer_printf(&advice, "end that process");
    } else {
        /* Advise the full path, which means the same in any shell, whatever its settings. */
        const char *name = state->name[0] == '/' ? state->name : lock->label;
        pl_buffer_printf(&advice, "run: plait lock --reach %s --break %s",
                         pl_reach_name(lock->reach), name[0] == '-' ? "-- " : "");
        add_shell_word(&advice, name);
    }
    if (!advice.failed)
        pl_log(PLAIT_LOG_WARNING,
               "waiting for lock \"%s\" (%s) for %.1f s: it is held by %s; to free it by hand, %s",
               lock->label, state->plugin->plugin.name, waited, owner, advice.data);
    pl_buffer_free(&advice);
}
