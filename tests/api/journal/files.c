/* Journals that are cut, damaged, full, shared or from another release. */
#include "jobs.h"

#include "support/children.h"
#include "support/log.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static char bytes[1 << 16];

static size_t load(const char *path)
{
    FILE *file = fopen(path, "re");
    cr_assert_not_null(file);
    const size_t size = fread(bytes, 1, sizeof bytes, file);
    cr_assert(size < sizeof bytes && fclose(file) == 0);
    return size;
}

static void add_recorded(const plait_journal_job *job, void *total)
{
    *(uint64_t *)total += job->recorded;
}

static uint64_t recorded_in(const char *name, uint64_t *damaged)
{
    uint64_t total = 0;
    assert_ok(plait_journal_list(scratch_path(name), add_recorded, &total, damaged));
    return total;
}

/* Runs the job on a journal of those first bytes, and returns how many items are recorded. */
static size_t take_up(trial *job, size_t size, bool whole)
{
    unlink(scratch_path("copy/0.journal"));
    write_bytes("copy/0.journal", bytes, size);
    const size_t listed = (size_t)recorded_in("copy", NULL);
    if (whole) {
        use_journal("copy");
        cr_assert_eq(job->count - trial_check(job), listed, "at %zu bytes", size);
        plait_pop();
        unlink(journal_file("copy"));
    }
    return listed;
}

static trial *record_one_by_one(shape kind, size_t count)
{
    use_journal(format("%d", kind));
    trial *job = trial_new(kind, 0);
    for (job->count = 1; job->count <= count; job->count++)
        cr_assert_eq(trial_check(job), 1);
    job->count = count;
    plait_pop();
    return job;
}

Test(files, a_cut_at_any_length_costs_only_the_tail)
{
    PLAIT_SCOPE("backend=serial");
    const shape kinds[] = {PLAIN, REDUCTION, STREAM};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        trial *job = record_one_by_one(kinds[i], 3);
        const size_t size = load(journal_file(format("%d", kinds[i])));
        size_t kept = 0;
        for (size_t length = 0; length <= size; length++) {
            const size_t now = take_up(job, length, true);
            cr_assert(now == kept || now == kept + 1, "at %zu bytes", length);
            kept = now;
        }
        cr_assert_eq(kept, 3);
    }
}

Test(files, damage_to_any_byte_costs_only_its_record)
{
    PLAIT_SCOPE("backend=serial");
    trial *job = record_one_by_one(PLAIN, 3);
    const size_t size = load(journal_file("0"));
    for (size_t at = sizeof "plait-journal 1"; at < size; at++) {
        bytes[at] ^= 0x10;
        cr_assert_eq(take_up(job, size, true), 2, "at byte %zu", at);
        bytes[at] ^= 0x10;
    }
    /* A power cut may leave zeros, and anything else may follow. */
    for (size_t at = size; at < size + 4000; at++)
        bytes[at] = (char)(at < size + 2000 ? 0 : at * at);
    cr_assert_eq(take_up(job, size + 4000, false), 3);
    uint64_t damaged = 0;
    recorded_in("copy", &damaged);
    cr_assert_eq(damaged, 4000);
}

Test(files, a_journal_that_is_changed_under_a_program_is_read_again)
{
    use_journal("a/b/j");
    trial *job = trial_new(VARYING, 20);
    cr_assert_eq(trial_check(job), 20);
    cr_assert_eq(truncate(journal_file("a/b/j"), 20), 0);
    cr_assert_eq(trial_check(job), 20);
    cr_assert_eq(trial_check(job), 0);
    cr_assert(program_succeeds((const char *[]){"rm", "-r", scratch_path("a"), NULL}));
    cr_assert_eq(trial_check(job), 20);
    cr_assert_eq(recorded_in("a/b/j", NULL), 20);
}

Test(files, a_newer_format_is_refused_and_left_alone)
{
    const char *const headers[] = {"plait-journal 2\nwho knows", "plait-journal 10\n"};
    for (size_t i = 0; i < 2; i++) {
        write_file("j/0.journal", headers[i]);
        use_journal("j");
        assert_code(trial_run(trial_new(PLAIN, 5)), PLAIT_EUNSUPPORTED);
        assert_message("0.journal\" has a newer format");
        cr_assert_eq(items_run(), 0);
        cr_assert_str_eq(read_file("j/0.journal"), headers[i]);
        cr_assert_str_eq(journal_file("j"), scratch_path("j/0.journal"));
    }
}

Test(files, other_files_are_ignored)
{
    write_file("j/notes.txt", "plait-journal 2\n");
    write_file("j/diary.journal", "Dear diary, today");
    make_directory("j/folder.journal");
    cr_assert_eq(mkfifo(scratch_path("j/pipe.journal"), 0600), 0);
    use_journal("j");
    cr_assert_eq(trial_check(trial_new(PLAIN, 5)), 5);
    cr_assert_eq(trial_check(trial_new(PLAIN, 5)), 0);
    cr_assert_str_eq(read_file("j/diary.journal"), "Dear diary, today");
}

Test(files, a_directory_that_cannot_be_made_is_an_error_before_any_item_runs)
{
    write_file("file", "");
    const char *const names[] = {"file", "file/j"};
    for (size_t i = 0; i < 2; i++) {
        use_journal(names[i]);
        assert_code(trial_run(trial_new(PLAIN, 5)), PLAIT_ESYSTEM);
        assert_message(scratch_path(names[i]));
        cr_assert_eq(items_run(), 0);
    }
}

static int run_to_the_limit(void *job)
{
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 14, 1 << 14}) == 0);
    CHECK(trial_run(job) == PLAIT_ESYSTEM);
    return strstr(plait_last_error()->message, "cannot write to the journal") == NULL;
}

Test(files, a_file_that_cannot_grow_is_an_error_and_stays_usable)
{
    for (shape kind = VARYING; kind <= STREAM; kind++) {
        EACH_BACKEND(name, test_teams, "workers=2")
        {
            const char *directory = strdup(format("%d-%s", kind, name));
            use_journal(directory);
            trial *job = trial_new(kind, MOST_ITEMS);
            cr_assert_eq(in_child(run_to_the_limit, job), 0);
            uint64_t damaged = 0;
            const uint64_t recorded = recorded_in(directory, &damaged);
            cr_assert(recorded > 0 && damaged == 0);
            cr_assert_eq(trial_check(job), MOST_ITEMS - recorded);
            free((void *)directory);
            plait_pop();
        }
    }
}

static int run_on_a_full_disk(void *argument)
{
    trial *job = argument;
    CHECK(trial_check(job) == 10 && forbid_call(SYS_pwrite64, ENOSPC));
    CHECK(trial_check(job) == 0);
    job->count = 20;
    CHECK(trial_run(job) == PLAIT_ESYSTEM && items_run() == 0);
    return strstr(plait_last_error()->message, strerror(ENOSPC)) == NULL;
}

Test(files, a_full_disk_is_an_error_and_what_was_recorded_stays_usable)
{
    PLAIT_SCOPE("backend=serial");
    use_journal("j");
    cr_assert_eq(in_child(run_on_a_full_disk, trial_new(PLAIN, 10)), 0);
    cr_assert_eq(trial_check(trial_new(PLAIN, 20)), 10);
}

static int run_on_a_failing_disk(void *argument)
{
    trial *job = argument;
    CHECK(forbid_call(SYS_fdatasync, EIO));
    item_seconds = 0.03;
    CHECK(trial_run(job) == PLAIT_ESYSTEM);
    return strstr(plait_last_error()->message, strerror(EIO)) == NULL;
}

Test(files, records_are_synced_while_the_job_runs_and_a_failure_to_do_so_ends_it)
{
    PLAIT_SCOPE("backend=serial");
    use_journal("j");
    cr_assert_eq(in_child(run_on_a_failing_disk, trial_new(PLAIN, MOST_ITEMS)), 0);
}

static int run_beside_others(void *job)
{
    test_signal(&board->waiting);
    CHECK(test_await(&board->waiting, 3));
    return trial_run(job);
}

Test(files, runs_at_once_leave_one_sound_journal)
{
    use_journal("j");
    trial *job = trial_new(VARYING, MOST_ITEMS);
    pid_t runs[3];
    for (size_t i = 0; i < 3; i++)
        runs[i] = child_start(run_beside_others, job);
    for (size_t i = 0; i < 3; i++)
        cr_assert_eq(child_join(runs[i]), 0);
    uint64_t damaged = 0;
    cr_assert_geq(recorded_in("j", &damaged), MOST_ITEMS);
    cr_assert_eq(damaged, 0);
    cr_assert_eq(trial_check(job), 0);
}

Test(files, a_program_keeps_few_journals_open)
{
    size_t before = 0;
    for (unsigned i = 0; i < 20; i++) {
        before = i == 8 ? test_fd_count() : before;
        use_journal(format("%u", i));
        cr_assert_eq(trial_check(trial_new(PLAIN, 1)), 1);
    }
    cr_assert_leq(test_fd_count(), before + 2);
}
