/* Takes its input as a name in a dir lock's arbiter, as a lock file, and as a host's name. */
#include "backends/dir/record.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whoever takes a baton over must be able to name it, however long their own fields are. */
static void check_name(const char *name)
{
    dir_baton baton;
    dir_baton again;
    const dir_entry kind = dir_entry_parse(name, &baton);
    if (kind == DIR_ENTRY_WORK || kind == DIR_ENTRY_TRASH)
        assert(strcmp(dir_work_name(&baton, kind).text, name) == 0);
    if (kind != DIR_ENTRY_BATON)
        return;
    assert(!dir_baton_is_later(&baton, &baton));
    const dir_baton next = {DIR_BATON_HELD,
                            baton.series,
                            baton.generation + 1,
                            UINT32_MAX,
                            UINT64_MAX,
                            UINT64_MAX,
                            {INT32_MAX, UINT64_MAX, UINT64_MAX}};
    assert(dir_entry_parse(dir_baton_name(&next).text, &again) == DIR_ENTRY_BATON);
    assert(dir_baton_same_grant(&again, &next) && again.holder.domain == UINT64_MAX);
}

static void check_record(dir_record *record, size_t room)
{
    char text[256];
    dir_record_describe(record, text, room);
    assert(strlen(text) < room);
    for (const char *at = text; *at != '\0'; at++)
        assert((unsigned char)*at >= ' ' && *at != '\x7f');

    dir_baton before;
    dir_baton after;
    if (!dir_record_parse(record, &before))
        return;
    dir_record_set_beat(record, before.beat + 1);
    assert(dir_record_parse(record, &after));
    assert(dir_baton_same_grant(&before, &after) && after.beat == before.beat + 1);
}

/* Theano deletes a lock whose first line does not have exactly two underscores. */
static void check_host(const char *host)
{
    const dir_baton baton = {DIR_BATON_HELD, 1, 2, 3, 4, 5, {6, 7, 8}};
    dir_baton parsed;
    dir_record record;
    dir_record_make(&record, &baton, host, host);
    assert(dir_record_parse(&record, &parsed) && dir_baton_same_grant(&parsed, &baton));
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
    dir_record record = {.size = size < DIR_RECORD_MAX ? size : DIR_RECORD_MAX};
    memcpy(record.text, data, record.size);
    check_name(record.text);
    check_host(record.text);
    check_record(&record, 1 + size % 256);
    return 0;
}
