/* Gives each input to every parser of settings: files, scopes, imports, values and URLs. */
#include "settings/assignment.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool truth)
{
    if (!truth)
        abort();
}

/* A good scope means the same after a trip to a forked worker. */
static void check_round_trip(const plait_scope *scope)
{
    pl_buffer bytes = {0};
    plait_scope *copy = NULL;
    pl_scope_export_to_forks(scope, &bytes);
    require(pl_scope_import(&copy, (plait_bytes){bytes.data, bytes.size}) == PLAIT_OK);
    for (size_t id = 0; id < PL_CORE_SETTINGS; id++)
        require(strcmp(scope->core[id].text, copy->core[id].text) == 0);
    plait_scope_free(copy);
    pl_buffer_free(&bytes);
}

static void resolve(pl_assignment *assignments, const plait_error *error)
{
    if (assignments != NULL)
        plait_error_free(pl_unknown_key(PLAIT_ECONFIG, assignments->key, assignments->origin));
    plait_scope *scope = pl_scope_new(pl_scope_root(), assignments, error);
    const unsigned workers = pl_scope_workers(scope, 7);
    require(workers >= 1 && workers <= PL_MAX_WORKERS);
    if (scope->error == NULL)
        check_round_trip(scope);
    plait_scope_free(scope);
}

/* Whatever a stranger sends, it sets nothing local. */
static void import(const uint8_t *data, size_t size)
{
    pl_buffer bytes = {0};
    plait_scope *scope = NULL;
    pl_scope_export(pl_scope_root(), &bytes);
    pl_buffer_add(&bytes, data, size);
    if (pl_scope_import(&scope, (plait_bytes){bytes.data, bytes.size}) == PLAIT_OK)
        require(scope->core[PL_SET_PLUGIN_PATH].text ==
                pl_scope_root()->core[PL_SET_PLUGIN_PATH].text);
    plait_scope_free(scope);
    pl_buffer_free(&bytes);
}

static void read_values(const char *text)
{
    pl_buffer shown = {0};
    for (unsigned type = 0; type <= PLAIT_SETTING_CHOICE; type++) {
        const plait_setting setting = {.type = (plait_setting_type)type,
                                       .accepts = type == PLAIT_SETTING_CHOICE ? "a|on|off" : NULL};
        plait_value value;
        if (pl_value_parse(&setting, text, &value))
            require(value.integer >= 0 && value.seconds >= 0);
        pl_value_show(&setting, text, &shown);
    }
    pl_add_redacted_url(&shown, text);
    pl_buffer_free(&shown);
}

/* Whatever else a password holds, it is not shown. */
static void hide_password(const char *text)
{
    pl_buffer url = {0};
    pl_buffer shown = {0};
    pl_buffer_printf(&url, "redis://user:\1%s\1@host", text);
    pl_add_redacted_url(&shown, url.data);
    require(strchr(shown.data, '\1') == NULL);
    pl_buffer_free(&url);
    pl_buffer_free(&shown);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const pl_span bytes = {(const char *)data, (const char *)data + size};
    pl_buffer text = {0};
    pl_buffer_add(&text, data, size);

    pl_assignment *assignments = NULL;
    const plait_error *error = pl_parse_ini(&assignments, bytes, "input");
    resolve(assignments, error);
    assignments = NULL;
    error = pl_parse_scope(&assignments, text.data);
    resolve(assignments, error);
    import(data, size);
    read_values(text.data);
    hide_password(text.data);

    pl_buffer_free(&text);
    return 0;
}
