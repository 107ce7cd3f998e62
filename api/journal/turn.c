#include "journal/turn.h"

#include "common/clock.h"

#define FULL_RECORD ((size_t)64 << 10)
/* Limits on writing a record before it is full: the mean interval, and the longest burst. */
#define WRITE_NANOSECONDS ((uint64_t)100000)
#define BURST 64U

int pl_turn_begin(pl_turn *turn)
{
    if (turn->offset != 0)
        return PLAIT_OK;
    pl_buffer record = {0};
    uint64_t offset = 0;
    turn->job.time = pl_nanoseconds(CLOCK_REALTIME);
    pl_job_record_write(&record, &turn->job);
    const int code = pl_journal_append(turn->journal, &record, &offset);
    turn->offset = code == PLAIT_OK ? offset : 0;
    pl_buffer_free(&record);
    return code;
}

int pl_pen_flush(pl_pen *pen)
{
    if (pen->count == 0)
        return PLAIT_OK;
    uint64_t offset = 0;
    pl_units_end(
        &pen->record, pen->kind,
        &(pl_units_record){.job = pen->turn->offset, .index = pen->index, .count = pen->count});
    const int code = pl_journal_append(pen->turn->journal, &pen->record, &offset);
    pen->record.size = pen->count = 0;
    return code;
}

int pl_pen_add(pl_pen *pen, size_t index, size_t count, plait_bytes in, plait_bytes result)
{
    const int code = index == pen->index + pen->count ? PLAIT_OK : pl_pen_flush(pen);
    if (code != PLAIT_OK)
        return code;
    const size_t step = (size_t)pen->turn->job.step;
    if (pen->count == 0) {
        pen->index = index;
        pen->room = PL_GROUP_UNITS - index / step % PL_GROUP_UNITS;
        pl_units_begin(&pen->record);
    }
    pl_units_add(&pen->record, pl_turn_digest(pen->turn, count, in), result);
    pen->count += count;
    return --pen->room == 0 || pen->record.size >= FULL_RECORD ? pl_pen_flush(pen) : PLAIT_OK;
}

int pl_pen_pace(pl_pen *pen)
{
    _Atomic uint64_t *write_due = &pen->turn->journal->write_due;
    const uint64_t due = atomic_load_explicit(write_due, memory_order_relaxed);
    const uint64_t now = pl_nanoseconds(CLOCK_MONOTONIC);
    if (pen->count == 0 || now + BURST * WRITE_NANOSECONDS < due)
        return PLAIT_OK;
    atomic_store_explicit(write_due, (due > now ? due : now) + WRITE_NANOSECONDS,
                          memory_order_relaxed);
    return pl_pen_flush(pen);
}
