/* Takes its input as a name in a dir lock's arbiter, as a lock file, and as a host's name. */
#include "backends/dir/record.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whoever takes a baton over must be able to name it, however long their own fields are. */
static void check_name(const char *name)
{
    pl_baton baton;
    pl_baton again;
    const pl_entry kind = pl_entry_parse(name, &baton);
    if (kind == PL_ENTRY_WORK || kind == PL_ENTRY_TRASH)
        assert(strcmp(pl_work_name(&baton, kind).text, name) == 0);
    if (kind != PL_ENTRY_BATON)
        return;
    assert(!pl_baton_is_later(&baton, &baton));
    const pl_baton next = {PL_BATON_HELD,
                           baton.series,
                           baton.generation + 1,
                           UINT32_MAX,
                           UINT64_MAX,
                           UINT64_MAX,
                           {INT32_MAX, UINT64_MAX, UINT64_MAX}};
    assert(pl_entry_parse(pl_baton_name(&next).text, &again) == PL_ENTRY_BATON);
    assert(pl_baton_same_grant(&again, &next) && again.holder.domain == UINT64_MAX);
}

static void check_record(pl_record *record, size_t room)
{
    char text[256];
    pl_record_describe(record, text, room);
    assert(strlen(text) < room);
    for (const char *at = text; *at != '\0'; at++)
        assert((unsigned char)*at >= ' ' && *at != '\x7f');

    pl_baton before;
    pl_baton after;
    if (!pl_record_parse(record, &before))
        return;
    pl_record_set_beat(record, before.beat + 1);
    assert(pl_record_parse(record, &after));
    assert(pl_baton_same_grant(&before, &after) && after.beat == before.beat + 1);
}

/* Theano deletes a lock whose first line does not have exactly two underscores. */
static void check_host(const char *host)
{
    const pl_baton baton = {PL_BATON_HELD, 1, 2, 3, 4, 5, {6, 7, 8}};
    pl_baton parsed;
    pl_record record;
    pl_record_make(&record, &baton, host, host);
    assert(pl_record_parse(&record, &parsed) && pl_baton_same_grant(&parsed, &baton));
    size_t lines = 0;
    size_t underscores = 0;
    for (size_t i = 0; i < record.size; i++) {
        lines += record.text[i] == '\n';
        underscores += lines == 0 && record.text[i] == '_';
        assert(record.text[i] == '\n' || (record.text[i] >= ' ' && record.text[i] <= '~'));
    }
    assert(lines == 2 && underscores == 2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    pl_record record = {.size = size < PL_RECORD_MAX ? size : PL_RECORD_MAX};
    memcpy(record.text, data, record.size);
    check_name(record.text);
    check_host(record.text);
    check_record(&record, 1 + size % 256);
    return 0;
}
