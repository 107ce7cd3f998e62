#include "settings/registry.h"

#include "base/error.h"
#include "common/size.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const pl_declared pl_core_declared[PL_CORE_SETTINGS] = {
#define PL_SETTING(id, key, type, flags, fallback, accepts, help)                                  \
    {.setting = {key, PLAIT_SETTING_##type, flags, fallback, help, accepts}},
#include "settings/core.def"
#undef PL_SETTING
};

static const pl_declared *_Atomic first_added;
static const pl_declared *_Atomic *end_of_added = &first_added;

pl_core_setting pl_registry_core_id(const pl_declared *declared)
{
    const uintptr_t at = ((uintptr_t)declared - (uintptr_t)pl_core_declared) / sizeof *declared;
    return at < PL_CORE_SETTINGS ? (pl_core_setting)at : PL_CORE_SETTINGS;
}

const pl_declared *pl_registry_next(const pl_declared *declared)
{
    if (declared == NULL)
        return pl_core_declared;
    const pl_core_setting id = pl_registry_core_id(declared);
    if (id == PL_CORE_SETTINGS)
        return atomic_load(&declared->next);
    return id + 1 < PL_CORE_SETTINGS ? declared + 1 : atomic_load(&first_added);
}

static char folded(char letter)
{
    if (letter >= 'a')
        return letter;
    return (char)(letter == '.' || letter == '-' ? '_' : pl_lower(letter));
}

bool pl_same_key(const char *one, const char *other)
{
    for (; folded(*one) == folded(*other); one++, other++)
        if (*one == '\0')
            return true;
    return false;
}

void pl_add_variable_name(pl_buffer *out, const char *key)
{
    pl_buffer_printf(out, "PLAIT_");
    for (; *key != '\0'; key++) {
        const char letter = folded(*key);
        const char upper = (char)(letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter);
        pl_buffer_add(out, &upper, 1);
    }
}

const pl_declared *pl_registry_find(const char *key)
{
    const pl_declared *declared = pl_registry_next(NULL);
    while (declared != NULL && !pl_same_key(declared->setting.key, key))
        declared = pl_registry_next(declared);
    return declared;
}

typedef char full_name[PL_KEY_MAX + 1];

/* Copies a plugin's declaration under its full name. Returns what is wrong with it, or NULL. */
static const char *declare(const char *plugin, const plait_setting *given, pl_declared *declared,
                           char *name)
{
    const char *end = given->key;
    while (pl_is_name_letter(*end) || *end == '.')
        end++;
    if (end == given->key || *end != '\0' ||
        (size_t)snprintf(name, sizeof(full_name), "%s.%s", plugin, given->key) > PL_KEY_MAX)
        return "its key is too long, or not made of letters, digits and '_'";
    if ((unsigned)given->type > PLAIT_SETTING_CHOICE ||
        (given->flags & ~(PLAIT_SETTING_SECRET | PLAIT_SETTING_URL | PLAIT_SETTING_LOCAL)) != 0)
        return "its type or flags need a newer Plait";
    declared->setting = *given;
    declared->setting.key = name;
    if (given->fallback == NULL)
        declared->setting.fallback = "";
    if (given->help == NULL)
        declared->setting.help = "";
    plait_value value;
    if (!pl_value_parse(&declared->setting, declared->setting.fallback, &value))
        return "it does not accept its own default";
    return pl_registry_find(name) != NULL ? "another setting has that name" : NULL;
}

int pl_registry_add(const char *plugin, const plait_setting *settings, const pl_declared **added,
                    size_t *count)
{
    size_t total = 0;
    while (settings != NULL && settings[total].key != NULL)
        total++;
    *added = NULL;
    *count = total;
    if (total == 0)
        return PLAIT_OK;
    pl_declared *block = calloc(total, sizeof *block + sizeof(full_name));
    if (block == NULL)
        return pl_fail_memory();
    full_name *names = (full_name *)(block + total);
    for (size_t i = 0; i < total; i++) {
        const char *flaw = declare(plugin, &settings[i], &block[i], names[i]);
        for (size_t earlier = 0; flaw == NULL && earlier < i; earlier++)
            if (pl_same_key(names[earlier], names[i]))
                flaw = "it is declared twice";
        if (flaw != NULL) {
            free(block);
            return pl_fail(PLAIT_EBACKEND, "its setting \"%s\" is refused: %s", settings[i].key,
                           flaw);
        }
        atomic_init(&block[i].next, i + 1 < total ? &block[i + 1] : NULL);
    }
    atomic_store(end_of_added, block);
    end_of_added = &block[total - 1].next;
    *added = block;
    return PLAIT_OK;
}

/* The edits between two keys, where swapping neighbours is one. `known` fits PL_KEY_MAX. */
static size_t distance(const char *typed, const char *known)
{
    size_t rows[3][PL_KEY_MAX + 1] = {{0}};
    const size_t width = strlen(known);
    size_t i = 0;
    for (size_t j = 0; j <= width; j++)
        rows[0][j] = j;
    for (; typed[i] != '\0' && i <= PL_KEY_MAX; i++) {
        const size_t *older = rows[(i + 2) % 3];
        const size_t *old = rows[i % 3];
        size_t *row = rows[(i + 1) % 3];
        row[0] = i + 1;
        for (size_t j = 0; j < width; j++) {
            const size_t replaced = old[j] + (folded(typed[i]) != folded(known[j]));
            size_t best = pl_min(replaced, pl_min(old[j + 1], row[j]) + 1);
            if (i > 0 && j > 0 && folded(typed[i]) == folded(known[j - 1]) &&
                folded(typed[i - 1]) == folded(known[j]) && older[j - 1] + 1 < best)
                best = older[j - 1] + 1;
            row[j + 1] = best;
        }
    }
    return rows[i % 3][width];
}

static const char *without_section(const char *key)
{
    const char *dot = strrchr(key, '.');
    return dot != NULL ? dot + 1 : key;
}

static const char *nearest_key(const char *key)
{
    const char *nearest = NULL;
    size_t least = strlen(key) / 2 + 2;
    for (const pl_declared *at = pl_registry_next(NULL); at != NULL; at = pl_registry_next(at)) {
        const char *known = at->setting.key;
        size_t edits = distance(key, known);
        /* The right key in the wrong section is a near miss too. */
        if (edits > 2 && pl_same_key(without_section(key), without_section(known)))
            edits = 2;
        if (edits < least) {
            least = edits;
            nearest = known;
        }
    }
    return nearest;
}

const plait_error *pl_unknown_key(int code, const char *key, const char *origin)
{
    const char *nearest = nearest_key(key);
    pl_buffer text = {0};
    pl_buffer_printf(&text, "unknown setting \"%.*s\"", (int)PL_KEY_MAX, key);
    if (origin != NULL)
        pl_buffer_printf(&text, " (from %s)", origin);
    if (nearest != NULL)
        pl_buffer_printf(&text, "; did you mean \"%s\"?", nearest);
    else
        pl_buffer_printf(&text, "; `plait config` lists the settings");
    const plait_error *error =
        text.failed ? pl_error_no_memory() : pl_error_plain(code, "%s", text.data);
    pl_buffer_free(&text);
    return error;
}
