/* Scopes on their way to workers in other processes. */
#include "support/settings.h"

#include "settings/scope.h"

TestSuite(export, .init = register_demo, .timeout = 120);

#define CALLER "workers=3 demo.mode=fast demo.pin=4711 demo.url=u://hunter2@h lock.dir=/private"

static pl_buffer exported(void (*export)(const plait_scope *, pl_buffer *))
{
    pl_buffer bytes = {0};
    PLAIT_SCOPE(CALLER);
    export(pl_scope_current(), &bytes);
    cr_assert_not(bytes.failed);
    return bytes;
}

static void adopt(pl_buffer *bytes)
{
    plait_scope *scope = NULL;
    assert_ok(pl_scope_import(&scope, (plait_bytes){bytes->data, bytes->size}));
    pl_buffer_free(bytes);
    assert_ok(plait_scope_adopt(scope));
    plait_scope_free(scope);
    assert_setting("workers", "3", "scope");
    assert_setting("demo.mode", "fast", "scope");
}

Test(export, nothing_secret_local_or_undeclared_leaves_the_machine)
{
    static const char *const secrets[] = {"4711", "hunter2", "/private", "unloaded"};
    use_variable("PLAIT_ABSENT_SECRET", "unloaded");
    pl_buffer bytes = exported(pl_scope_export);
    for (size_t i = 0; i < COUNT(secrets); i++)
        cr_assert_null(memmem(bytes.data, bytes.size, secrets[i], strlen(secrets[i])));

    use_variable("PLAIT_WORKERS", "9");
    use_variable("PLAIT_SCHEDULE", "static");
    use_variable("PLAIT_LOCK_DIR", "/workers");
    adopt(&bytes);
    assert_setting("schedule", "static", "PLAIT_SCHEDULE");
    assert_setting("lock.dir", "/workers", "PLAIT_LOCK_DIR");
}

Test(export, forked_workers_get_everything_and_add_nothing)
{
    pl_buffer bytes = exported(pl_scope_export_to_forks);
    use_variable("PLAIT_SCHEDULE", "static");
    adopt(&bytes);
    assert_setting("schedule", "auto", "default");
    assert_setting("lock.dir", "/private", "scope");
    assert_setting("demo.pin", "4711", "scope");
}

Test(export, a_stranger_cannot_set_what_is_secret_or_local)
{
    pl_buffer bytes = exported(pl_scope_export_to_forks);
    bytes.data[sizeof(uint64_t)] ^= 2; /* the key of another family of processes */
    adopt(&bytes);
    assert_setting("lock.dir", "", "default");
    assert_setting("demo.url", "", "default");
    assert_setting("demo.pin", "0", "default");
}

Test(export, damaged_bytes_are_refused)
{
    pl_buffer bytes = exported(pl_scope_export);
    plait_scope *scope = NULL;
    assert_code(pl_scope_import(&scope, (plait_bytes){0}), PLAIT_ECONFIG);
    assert_code(pl_scope_import(&scope, (plait_bytes){bytes.data, bytes.size - 1}), PLAIT_ECONFIG);
    assert_message("arrived damaged");
    bytes.data[0] ^= 4;
    assert_code(pl_scope_import(&scope, (plait_bytes){bytes.data, bytes.size}), PLAIT_ECONFIG);
    assert_message("format");
    cr_assert_null(scope);
    pl_buffer_free(&bytes);
}

Test(export, only_a_firm_choice_of_backend_or_workers_is_a_new_placement)
{
    const uint64_t outer = pl_scope_current()->placement;
    PLAIT_SCOPE("workers?=2 backend?=serial schedule=static");
    cr_assert_eq(pl_scope_current()->placement, outer);
    PLAIT_SCOPE("workers=2");
    const uint64_t inner = pl_scope_current()->placement;
    PLAIT_SCOPE("workers=2");
    cr_assert(inner != outer && pl_scope_current()->placement != inner);
}
