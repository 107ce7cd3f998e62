#include "worker/wire.h"

#include "base/error.h"
#include "trace/trace.h"

#include <string.h>

int pl_wire_malformed(const char *what)
{
    return pl_fail(PLAIT_EBACKEND, "a %s message is truncated or malformed", what);
}

static int read_head(pl_reader *reader, void *head, size_t size, char letter, const char *what)
{
    uint32_t tag = 0;
    if (reader->left >= sizeof tag)
        memcpy(&tag, reader->at, sizeof tag);
    if (tag != PL_WIRE_TAG(letter) && tag >> 16 == PL_WIRE_TAG(letter) >> 16)
        return pl_fail(PLAIT_EBACKEND,
                       "a %s message has version %u, but this library speaks version %u; use one "
                       "release of Plait for the caller and its workers",
                       what, tag & 0xffffU, PL_WIRE_VERSION);
    const void *bytes = pl_read(reader, size);
    if (bytes == NULL || tag != PL_WIRE_TAG(letter))
        return pl_wire_malformed(what);
    memcpy(head, bytes, size);
    return PLAIT_OK;
}

void pl_wire_write_job(pl_buffer *out, const pl_session *session, const pl_task_name *task)
{
    const pl_job *job = session->job;
    const plait_job *spec = &job->spec;
    const pl_wire_job head = {.tag = PL_WIRE_TAG('J'),
                              .flags = (job->kind == PL_REDUCE ? PL_JOB_REDUCES : 0U) |
                                       (job->emits ? PL_JOB_EMITS : 0U) |
                                       (pl_job_captures(job) ? PL_JOB_CAPTURES : 0U) |
                                       (job->in_place ? PL_JOB_IN_PLACE : 0U) |
                                       (spec->keep_going ? PL_JOB_KEEPS_GOING : 0U) |
                                       (spec->label != NULL ? PL_JOB_LABELLED : 0U),
                              .in_size = spec->in_size,
                              .out_size = spec->out_size,
                              .batch = spec->batch,
                              .seed = spec->seed,
                              .arg_size = spec->arg_size,
                              .timeout = spec->timeout,
                              .retries = spec->retries,
                              .float_mode = job->float_mode};
    pl_buffer scope = {0};
    if ((job->backend->plugin.capabilities & PLAIT_CAP_REMOTE) != 0)
        pl_scope_export(job->frame.scope, &scope);
    else
        pl_scope_export_to_forks(job->frame.scope, &scope);
    pl_buffer_add(out, &head, sizeof head);
    pl_buffer_add_text(out, task->name);
    pl_buffer_add_text(out, task->file);
    pl_buffer_add_text(out, task->build);
    pl_buffer labelled = {0};
    const char *label = spec->label != NULL ? spec->label : "";
    pl_buffer_add(&labelled, label, strlen(label) + 1);
    pl_surroundings_write(&labelled, &session->surroundings);
    pl_buffer_add_field(out, labelled.data, labelled.size);
    pl_buffer_add_field(out, scope.data, scope.size);
    pl_buffer_add_field(out, session->locks.data, session->locks.size);
    out->failed = out->failed || scope.failed || labelled.failed;
    pl_buffer_free(&labelled);
    pl_buffer_free(&scope);
}

static bool job_is_sound(const pl_wire_job *head)
{
    const uint64_t widest = head->in_size | head->out_size | 1;
    const bool emits = (head->flags & PL_JOB_EMITS) != 0;
    const bool reduces = (head->flags & PL_JOB_REDUCES) != 0;
    if ((head->flags & PL_JOB_IN_PLACE) != 0 &&
        (head->in_size != head->out_size || head->in_size == 0 || reduces))
        return false;
    return (head->flags & ~(uint32_t)PL_JOB_FLAGS) == 0 && head->batch >= 1 &&
           head->batch < SIZE_MAX && head->timeout >= 0 && widest <= PTRDIFF_MAX &&
           head->batch <= SIZE_MAX / (reduces ? head->in_size | 1 : widest) &&
           (!emits || (head->out_size == 0 && head->batch == 1 && !reduces));
}

int pl_wire_read_job(pl_job_view *view, plait_bytes message)
{
    pl_reader reader = pl_reader_of(message);
    const int code = read_head(&reader, &view->head, sizeof view->head, 'J', "job");
    if (code != PLAIT_OK)
        return code;
    view->task = pl_read_field(&reader).data;
    view->file = pl_read_field(&reader).data;
    view->build = pl_read_field(&reader).data;
    const plait_bytes labelled = pl_read_field(&reader);
    view->label = labelled.data;
    const size_t label_size = pl_min(strlen(view->label) + 1, labelled.size);
    view->surroundings = (plait_bytes){view->label + label_size, labelled.size - label_size};
    view->scope = pl_read_field(&reader);
    view->locks = pl_read_field(&reader);
    if ((view->head.flags & PL_JOB_LABELLED) == 0)
        view->label = NULL;
    const bool sound = !reader.failed && reader.left == 0 && job_is_sound(&view->head);
    return sound ? PLAIT_OK : pl_wire_malformed("job");
}

int pl_wire_read_chunk(pl_chunk_view *view, plait_bytes message)
{
    pl_reader reader = pl_reader_of(message);
    const pl_wire_chunk *head = &view->head;
    const int code = read_head(&reader, &view->head, sizeof view->head, 'C', "chunk");
    if (code != PLAIT_OK)
        return code;
    view->rest = (plait_bytes){reader.at, reader.left};
    const bool sound = (head->flags & ~(uint32_t)PL_CHUNK_FLAGS) == 0 && head->ticket != 0 &&
                       head->count > 0 && head->index < SIZE_MAX &&
                       head->count < SIZE_MAX - head->index && head->worker < PL_MAX_WORKERS &&
                       head->budget >= 0 && head->budget <= PL_LONGEST_BUDGET;
    return sound ? PLAIT_OK : pl_wire_malformed("chunk");
}

void pl_wire_write_record(char *place, const pl_reply_record *record)
{
    pl_wire_record head = record->head;
    head.trace_size = (uint32_t)record->trace.size;
    head.size = record->data.size;
    memset(place + pl_reply_record_size(record) - 8, 0, 8);
    place = mempcpy(place, &head, sizeof head);
    if (record->trace.size > 0)
        place = mempcpy(place, record->trace.data, record->trace.size);
    if (record->data.size > 0)
        memcpy(place, record->data.data, record->data.size);
}

static bool read_record(pl_reader *reader, pl_reply_record *record)
{
    const void *head = pl_read(reader, sizeof record->head);
    if (head == NULL)
        return false;
    memcpy(&record->head, head, sizeof record->head);
    if (record->head.trace_size > PL_TRACE_MAX || record->head.size > reader->left)
        return false;
    record->trace.size = record->head.trace_size;
    record->trace.data = pl_read(reader, record->trace.size);
    record->data.size = (size_t)record->head.size;
    record->data.data = pl_read(reader, record->data.size);
    pl_read(reader, -(record->trace.size + record->data.size) % 8);
    return !reader->failed;
}

static bool record_fits(const pl_wire_record *head, uint64_t done, bool first)
{
    switch (head->kind) {
    case PL_RECORD_PASSED:
        return head->call < done;
    case PL_RECORD_FAILED:
        return head->call < done && (head->code == PLAIT_EFAILED || head->code == PLAIT_ENOMEM);
    case PL_RECORD_DIED:
        return first && head->call == done &&
               (head->code == PLAIT_ECRASHED || head->code == PLAIT_ETIMEOUT);
    case PL_RECORD_REFUSED:
        return first && done == 0 && head->code > PLAIT_OK && head->code < PLAIT_END;
    default:
        return false;
    }
}

int pl_wire_read_reply(pl_reply_view *view, plait_bytes message, pl_buffer *scratch)
{
    pl_reader reader = pl_reader_of(message);
    const pl_wire_reply *head = &view->head;
    const int code = read_head(&reader, &view->head, sizeof view->head, 'R', "reply");
    if (code != PLAIT_OK)
        return code;
    if (head->records_size > reader.left || !(head->seconds >= 0) || head->flags > PL_REPLY_CANCELS)
        return pl_wire_malformed("reply");
    pl_reader records = {pl_read(&reader, (size_t)head->records_size), (size_t)head->records_size,
                         false};
    view->results = (plait_bytes){reader.at, reader.left};

    scratch->size = 0;
    for (uint64_t above = UINT64_MAX; records.left > 0;) {
        pl_reply_record record;
        if (!read_record(&records, &record) || record.head.call >= above ||
            !record_fits(&record.head, head->done, above == UINT64_MAX))
            return pl_wire_malformed("reply");
        above = record.head.call;
        pl_buffer_add(scratch, &record, sizeof record);
    }
    view->records = (const pl_reply_record *)(const void *)scratch->data;
    view->record_count = scratch->size / sizeof(pl_reply_record);
    return scratch->failed ? pl_fail_memory() : PLAIT_OK;
}
