/* Reading, pushing and listing settings by name, which loads the plugins that declare them. */
#include "loader/loader.h"
#include "settings/assignment.h"

#include <stdlib.h>
#include <string.h>

static const pl_memo *recall(const plait_scope *scope, const char *name)
{
    const pl_memo *memo = atomic_load_explicit(&scope->memo, memory_order_acquire);
    while (memo != NULL && strcmp(memo->name, name) != 0)
        memo = memo->next;
    return memo;
}

/* Without memory, the next read is merely slow again. */
static void remember(plait_scope *scope, const char *name, const plait_value *value)
{
    pl_memo *memo = recall(scope, name) == NULL ? malloc(sizeof *memo) : NULL;
    if (memo == NULL)
        return;
    *memo = (pl_memo){atomic_load(&scope->memo), name, *value};
    while (!atomic_compare_exchange_weak(&scope->memo, &memo->next, memo))
        continue;
}

int plait_setting_get(const char *name, plait_value *value)
{
    if (name == NULL || value == NULL)
        return pl_fail(PLAIT_EINVAL, "cannot read a setting: its %s is NULL",
                       name == NULL ? "name" : "place");
    plait_scope *scope = pl_scope_current();
    const pl_memo *memo = recall(scope, name);
    if (memo != NULL) {
        *value = memo->value;
        return PLAIT_OK;
    }
    if (scope->error != NULL)
        return pl_fail_with(scope->error);
    const pl_declared *declared = NULL;
    int code = pl_plugin_declaration(scope, name, NULL, &declared);
    if (code == PLAIT_OK)
        code = pl_raise(pl_assignment_read(pl_assignment_find(scope, declared), declared, value));
    if (code == PLAIT_OK)
        remember(scope, declared->setting.key, value);
    return code;
}

/* Every key must be declared and every value good, even one that something stronger hides. */
static const plait_error *check_assignments(const plait_scope *scope)
{
    const plait_error *error = NULL;
    for (const pl_assignment *at = scope->assignments; error == NULL && at != NULL; at = at->next) {
        const pl_declared *declared = NULL;
        plait_value value;
        const int code = pl_plugin_declaration(scope, at->key, at->origin, &declared);
        if (code == PLAIT_OK)
            error = pl_assignment_read(at, declared, &value);
        else if (code == PLAIT_ENOTFOUND)
            error = pl_config_error("%s", plait_last_error()->message);
        else
            error = plait_error_keep(plait_last_error());
    }
    return error;
}

int plait_push(const char *settings)
{
    return pl_scope_push(settings, check_assignments);
}

typedef struct listing {
    const plait_scope *scope;
    plait_setting_info_fn *each;
    void *context;
    int code;
} listing;

static void tell(listing *self, plait_setting_info *info, const plait_error *problem, bool whole)
{
    if (!whole || (problem != NULL && problem->code == PLAIT_ENOMEM)) {
        self->code = PLAIT_ENOMEM;
    } else {
        info->problem = problem != NULL ? problem->message : NULL;
        self->each(info, self->context);
    }
    plait_error_free(problem);
}

static void tell_declared(listing *self, const pl_declared *declared)
{
    const plait_setting *setting = &declared->setting;
    plait_value value;
    const plait_error *problem =
        pl_assignment_read(pl_assignment_find(self->scope, declared), declared, &value);
    pl_buffer text = {0};
    pl_buffer fallback = {0};
    pl_buffer variable = {0};
    pl_buffer accepts = {0};
    pl_value_show(setting, value.text, &text);
    if (setting->flags & (PLAIT_SETTING_SECRET | PLAIT_SETTING_URL))
        pl_value_show(setting, setting->fallback, &fallback);
    pl_add_variable_name(&variable, setting->key);
    pl_declared_describe(declared, &accepts);
    plait_setting_info info = {.name = setting->key,
                               .text = text.data,
                               .origin = value.origin,
                               .variable = variable.data,
                               .fallback =
                                   fallback.data != NULL ? fallback.data : setting->fallback,
                               .accepts = accepts.data,
                               .help = setting->help};
    tell(self, &info, problem,
         !text.failed && !fallback.failed && !variable.failed && !accepts.failed);
    pl_buffer_free(&text);
    pl_buffer_free(&fallback);
    pl_buffer_free(&variable);
    pl_buffer_free(&accepts);
}

static void tell_of_plugin(const plait_plugin_info *info, void *context)
{
    const pl_plugin *plugin = (const pl_plugin *)info->plugin;
    for (size_t i = 0; plugin != NULL && i < plugin->declared_count; i++)
        tell_declared(context, &plugin->declared[i]);
}

/* Unknown keys, and bad values in job sections. A value may be a misspelt secret, so it is hidden.
 */
static void tell_unused(listing *self)
{
    for (const plait_scope *scope = self->scope; scope != NULL; scope = scope->parent) {
        for (const pl_assignment *given = scope->assignments; given != NULL; given = given->next) {
            plait_setting_info info = {.name = given->key, .text = "***", .origin = given->origin};
            const pl_declared *declared = pl_registry_find(given->key);
            const plait_error *problem = NULL;
            plait_value value;
            if (declared == NULL && !(given->flags & PL_ASSIGNMENT_JOB))
                problem = pl_unknown_key(PLAIT_ECONFIG, given->key, given->origin);
            else if (declared != NULL && given->glob != NULL)
                problem = pl_assignment_read(given, declared, &value);
            if (problem != NULL)
                tell(self, &info, problem, true);
        }
    }
}

int plait_settings_list(const char *name, plait_setting_info_fn *each, void *context)
{
    if (each == NULL)
        return pl_fail(PLAIT_EINVAL, "plait_settings_list: the callback is NULL");
    listing self = {pl_scope_current(), each, context, PLAIT_OK};
    int code = PLAIT_OK;
    if (name != NULL) {
        const pl_declared *declared = NULL;
        code = pl_plugin_declaration(self.scope, name, NULL, &declared);
        if (code == PLAIT_OK)
            tell_declared(&self, declared);
    } else {
        for (size_t id = 0; id < PL_CORE_SETTINGS; id++)
            tell_declared(&self, &pl_core_declared[id]);
        code = plait_plugins_list(NULL, tell_of_plugin, &self);
        tell_unused(&self);
    }
    if (self.code != PLAIT_OK)
        return pl_fail_memory();
    return self.scope->error != NULL ? pl_fail_with(self.scope->error) : code;
}
