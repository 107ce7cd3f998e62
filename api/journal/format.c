#include "journal/format.h"

#include "common/hash.h"

#include <endian.h>
#include <string.h>

/* Places in a head. */
enum { KIND = 0, SIZE = 4, SUM = 12, CHECK = 20 };

#define UNITS_START (PL_HEAD_SIZE + 3 * sizeof(uint64_t))
#define LONGEST_VARINT 10U

void pl_put_le64(void *place, uint64_t number)
{
    number = htole64(number);
    memcpy(place, &number, sizeof number);
}

static void put_le32(void *place, uint32_t number)
{
    number = htole32(number);
    memcpy(place, &number, sizeof number);
}

static uint64_t get_le64(const void *place)
{
    uint64_t number = 0;
    memcpy(&number, place, sizeof number);
    return le64toh(number);
}

static uint32_t get_le32(const void *place)
{
    uint32_t number = 0;
    memcpy(&number, place, sizeof number);
    return le32toh(number);
}

static uint64_t read_le64(pl_reader *reader)
{
    return le64toh(pl_read_u64(reader));
}

static const char *read_string(pl_reader *reader)
{
    const char *text = pl_read(reader, strnlen(reader->at, reader->left) + 1);
    return text != NULL ? text : "";
}

void pl_record_seal(pl_buffer *record, uint32_t kind)
{
    if (record->failed)
        return;
    const size_t size = record->size - PL_HEAD_SIZE;
    put_le32(record->data + KIND, kind);
    pl_put_le64(record->data + SIZE, size);
    pl_put_le64(record->data + SUM, pl_hash(0, record->data + PL_HEAD_SIZE, size));
}

/* The offset goes into the check, so that a record inside a result is never taken for one. */
pl_journal_record pl_record_place(pl_buffer *record, uint64_t offset)
{
    put_le32(record->data + CHECK, (uint32_t)pl_hash(offset, record->data, CHECK));
    return (pl_journal_record){.kind = get_le32(record->data + KIND),
                               .offset = offset,
                               .body = {record->data + PL_HEAD_SIZE, record->size - PL_HEAD_SIZE}};
}

bool pl_head_read(pl_journal_record *record, uint64_t *size, const char *head, uint64_t offset)
{
    record->kind = get_le32(head + KIND);
    record->offset = offset;
    *size = get_le64(head + SIZE);
    return record->kind > 0 && record->kind <= UINT8_MAX &&
           get_le32(head + CHECK) == (uint32_t)pl_hash(offset, head, CHECK);
}

bool pl_head_vouches(const char *head, plait_bytes body)
{
    return get_le64(head + SUM) == pl_hash(0, body.data, body.size);
}

void pl_job_record_write(pl_buffer *record, const pl_job_record *job)
{
    const uint64_t numbers[] = {job->key, job->step, job->count, job->seed, job->time};
    const char *const strings[] = {job->kind, job->task, job->file, job->build, job->label};
    pl_buffer_add(record, (char[PL_HEAD_SIZE]){0}, PL_HEAD_SIZE);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        pl_buffer_add_u64(record, htole64(numbers[i]));
    for (size_t i = 0; i < sizeof strings / sizeof *strings; i++)
        pl_buffer_add(record, strings[i], strlen(strings[i]) + 1);
    pl_record_seal(record, PL_JOURNAL_JOB);
}

bool pl_job_record_read(pl_job_record *job, const pl_journal_record *record)
{
    if (record->kind != PL_JOURNAL_JOB)
        return false;
    pl_reader body = pl_reader_of(record->body);
    uint64_t *const numbers[] = {&job->key, &job->step, &job->count, &job->seed, &job->time};
    const char **const strings[] = {&job->kind, &job->task, &job->file, &job->build, &job->label};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        *numbers[i] = read_le64(&body);
    for (size_t i = 0; i < sizeof strings / sizeof *strings; i++)
        *strings[i] = read_string(&body);
    return !body.failed && job->step > 0;
}

void pl_units_begin(pl_buffer *record)
{
    pl_buffer_add(record, (char[UNITS_START]){0}, UNITS_START);
}

void pl_units_add(pl_buffer *record, uint64_t digest, plait_bytes result)
{
    if (!pl_buffer_reserve(record, sizeof digest + LONGEST_VARINT + result.size))
        return;
    unsigned char *at = (unsigned char *)record->data + record->size;
    pl_put_le64(at, digest);
    at += sizeof digest;
    size_t size = result.size;
    for (; size >= 0x80; size >>= 7)
        *at++ = (unsigned char)(size | 0x80);
    *at++ = (unsigned char)size;
    if (result.size > 0)
        memcpy(at, result.data, result.size);
    record->size = (size_t)((char *)at - record->data) + result.size;
}

void pl_units_end(pl_buffer *record, uint32_t kind, const pl_units_record *units)
{
    const uint64_t numbers[] = {units->job, units->index, units->count};
    for (size_t i = 0; !record->failed && i < sizeof numbers / sizeof *numbers; i++)
        pl_put_le64(record->data + PL_HEAD_SIZE + i * sizeof *numbers, numbers[i]);
    pl_record_seal(record, kind);
}

bool pl_units_read(pl_units_record *units, const pl_journal_record *record)
{
    if (record->kind != PL_JOURNAL_RESULTS && record->kind != PL_JOURNAL_DELIVERED)
        return false;
    units->units = pl_reader_of(record->body);
    units->job = read_le64(&units->units);
    units->index = read_le64(&units->units);
    units->count = read_le64(&units->units);
    return !units->units.failed;
}

bool pl_units_next(pl_units_record *units, pl_unit *unit)
{
    pl_reader *reader = &units->units;
    if (reader->left <= sizeof unit->digest)
        return false;
    const unsigned char *bytes = (const unsigned char *)reader->at;
    unit->digest = get_le64(bytes);
    size_t at = sizeof unit->digest;
    uint64_t size = 0;
    for (unsigned shift = 0;; shift += 7) {
        if (at == reader->left || shift > 56)
            return false;
        size |= (uint64_t)(bytes[at] & 0x7f) << shift;
        if (bytes[at++] < 0x80)
            break;
    }
    if (size > reader->left - at)
        return false;
    unit->result = (plait_bytes){bytes + at, (size_t)size};
    reader->at += at + size;
    reader->left -= at + size;
    return true;
}
