#include "lock/owner.h"

#include "base/error.h"
#include "lock/name.h"
#include "settings/log.h"

#include <string.h>

int pl_owner_read(const pl_lock_state *state, char owner[PLAIT_LOCK_TEXT_MAX])
{
    owner[0] = '\0';
    if (state->backend.owner == NULL)
        return pl_fail(PLAIT_EUNSUPPORTED, "backend \"%s\" cannot tell who holds a lock",
                       state->plugin->plugin.name);
    const int code =
        state->backend.owner(state->backend_state, state->name, owner, PLAIT_LOCK_TEXT_MAX);
    owner[code == PLAIT_OK ? PLAIT_LOCK_TEXT_MAX - 1 : 0] = '\0';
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
        /* A path means the same in the reader's shell, whatever its settings and directory. */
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
