/* Finds writes to the caller's memory, by comparing it with a copy after each chunk. */
#include "module.h"

#include "common/size.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define WORD sizeof(uintptr_t)

typedef struct span {
    block is;
    size_t offset; /* in `copy` */
} span;

static list segments;
static list spans;
static list copy;
static list excused; /* of ranges that the latest chunk was free to write */
static list adopted; /* of blocks that hang from a static which it has initialised */
static bool surveyed;

static uintptr_t copy_of(const span *of, uintptr_t address)
{
    return (uintptr_t)copy.data + of->offset + (address - of->is.at.start);
}

/* The first address from `at` that differs from the copy, or the span's end. */
UNCHECKED static uintptr_t next_change(const span *of, uintptr_t at)
{
    const uintptr_t shift = copy_of(of, at) - at;
    const uintptr_t end = of->is.at.end;
    for (; at < end; at++) {
        while (at % WORD == 0 && end - at > WORD &&
               *(const uintptr_t *)at == *(const uintptr_t *)(at + shift))
            at += WORD;
        if (*(const char *)at != *(const char *)(at + shift))
            break;
    }
    return pl_min(at, end);
}

/* Zeros are never written, so memory that the program has not touched costs none. */
UNCHECKED static void take_copy(const span *of)
{
    const uintptr_t end = of->is.at.end;
    for (uintptr_t at = of->is.at.start; (at = next_change(of, at)) < end;) {
        for (; at < end && at % WORD != 0; at++)
            *(volatile char *)copy_of(of, at) = *(const char *)at;
        for (size_t i = 0; i < 64 && end - at >= WORD; i++, at += WORD)
            *(volatile uintptr_t *)copy_of(of, at) = *(const uintptr_t *)at;
        for (; at < end && end - at < WORD; at++)
            *(volatile char *)copy_of(of, at) = *(const char *)at;
    }
}

static void watch(block what)
{
    verify_grow(&copy, (what.at.start - copy.size) % WORD);
    const span made = {what, copy.size};
    verify_grow(&copy, what.at.end - what.at.start);
    APPEND(span, spans) = made;
    take_copy(&made);
}

static const list *survey(void)
{
    segments.size = 0;
    verify_segments(&segments);
    const void *const kept[] = {verify.given.scope, verify.spec->cancel, NULL};
    surveyed = true;
    return verify_blocks(&segments, verify.spec, kept);
}

void verify_watch_begin(void)
{
    /* The caller may itself be a worker. */
    spans = copy = (list){0};
    verify_settle_heap();
    const list *blocks = survey();
    EACH (const segment, part, segments)
        if (part->owner == PROGRAMS && !part->per_thread)
            watch((block){.at = part->at, .kind = GLOBAL});
    EACH (const block, next, *blocks)
        if (!next->runtimes)
            watch(*next);
}

/* An image starts with a part that is read-only by now. */
static bool is_there(const span *of)
{
    const range at = of->is.at;
    return verify_is_mapped(of->is.kind == GLOBAL ? (range){at.end - 1, at.end} : at);
}

static bool is_ignored(const variable *written)
{
    /* The counters of coverage, and the state of a sanitizer that is linked in. */
    char patterns[1024];
    snprintf(patterns, sizeof patterns,
             "__gcov*,__prof*,__llvm*,*__?san*,*__ubsan*,*__sanitizer*,%s", verify.given.ignore);
    char plain[sizeof written->name];
    snprintf(plain, sizeof plain, "%.*s", (int)strcspn(written->name, ".@"), written->name);
    char *rest = NULL;
    for (char *next = strtok_r(patterns, ", ", &rest); next != NULL;
         next = strtok_r(NULL, ", ", &rest))
        if (fnmatch(next, written->name, 0) == 0 || fnmatch(next, plain, 0) == 0 ||
            fnmatch(next, written->file, 0) == 0)
            return true;
    return false;
}

static const block *block_now(uintptr_t address)
{
    if (!surveyed)
        survey();
    return verify_block_at(address);
}

/* C++ makes the first use of a static safe. Later writes, also to what it holds, are mistakes. */
UNCHECKED static bool is_first_use(const span *of, const variable *written)
{
    const uintptr_t guard = verify_guard_of(written);
    if (!holds(of->is.at, guard) || *(const char *)copy_of(of, guard) != 0)
        return false;
    for (uintptr_t at = pl_round_up(written->at.start, WORD); at + WORD <= written->at.end;
         at += WORD) {
        const block *held = block_now(*(const uintptr_t *)at);
        if (held != NULL && held->kind == HEAP && !held->runtimes)
            APPEND(block, adopted) = *held;
    }
    return true;
}

static bool is_excused(const span *of, uintptr_t address, range *extent)
{
    *extent = of->is.at;
    if (of->is.kind == GLOBAL) {
        if (verify_is_linkers(address, extent))
            return true;
        variable written;
        verify_variable_at(address, &written);
        *extent = written.at;
        return is_ignored(&written) || is_first_use(of, &written);
    }
    if (of->is.kind != STACK) {
        const block *now = block_now(address);
        return now != NULL && now->runtimes;
    }
    /* A new thread has been given the stack of one that the fork left behind. */
    if (of->is.control != 0 && next_change(of, of->is.control) < of->is.at.end)
        return true;
    *extent = (range){(uintptr_t)environ, (uintptr_t)environ};
    for (char **entry = environ; entry != NULL && *entry != NULL; entry++)
        extent->end += WORD;
    return holds(*extent, address);
}

typedef struct write_found {
    const span *of;
    uintptr_t address;
} write_found;

/* In a replay. */
UNCHECKED static void undo_writes(const void *unused)
{
    (void)unused;
    verify_mappings();
    EACH (const span, of, spans)
        for (uintptr_t at = of->is.at.start;
             is_there(of) && (at = next_change(of, at)) < of->is.at.end; at++) {
            bool kept = false;
            EACH (const range, extent, excused)
                kept = kept || holds(*extent, at);
            if (!kept)
                *(volatile char *)at = *(const char *)copy_of(of, at);
        }
}

UNCHECKED static bool is_written(const void *context)
{
    const write_found *found = context;
    return *(const volatile char *)found->address !=
           *(const char *)copy_of(found->of, found->address);
}

/* The call that writes it, or else the whole chunk. */
static void find_writer(const write_found *found, size_t *index, size_t *count)
{
    const size_t calls = call_count();
    *index = call_at(0)->call.index;
    *count = call_at(calls - 1)->call.index + call_at(calls - 1)->call.count - *index;
    if (calls == 1)
        return;
    const report *made = verify_replay(
        &(replay){.to = calls, .prepare = undo_writes, .ends = is_written, .context = found});
    for (size_t i = 0; i < calls; i++)
        if (outcome_of(made, i)->state == DIED) {
            *index = call_at(i)->call.index;
            *count = call_at(i)->call.count;
        }
}

static const char *role_of(const write_found *found)
{
    const plait_job *job = verify.spec;
    const uintptr_t address = found->address;
    if (job->in != NULL && address - (uintptr_t)job->in < job->count * job->in_size)
        return ", in `in`";
    if (job->out != NULL && job->combine == NULL &&
        address - (uintptr_t)job->out < job->count * job->out_size)
        return ", in the job's `out` array but not through `call->out`";
    if (job->arg != NULL && address - (uintptr_t)job->arg < pl_max(job->arg_size, WORD))
        return ", in `arg`";
    return "";
}

/* A global that points to the block gives it a name. */
UNCHECKED static void name_holder(const write_found *found, char *text, size_t size)
{
    EACH (const span, of, spans)
        for (uintptr_t at = pl_round_up(of->is.at.start, WORD);
             of->is.kind == GLOBAL && is_there(of) && at + WORD <= of->is.at.end; at += WORD) {
            const uintptr_t target = *(const uintptr_t *)at;
            if (target != found->address &&
                (found->of->is.kind == STACK || target != found->of->is.at.start))
                continue;
            variable holder;
            verify_variable_at(at, &holder);
            snprintf(text, size, ", which the global %s points to", verify_describe(&holder));
            return;
        }
}

#define REMEDY                                                                                     \
    "; on processes the write is lost, and on threads it may race. Return the value in `out`, "    \
    "keep scratch data in the store, or set `.needs = PLAIT_NEED_SHARED_MEMORY`"

static _Noreturn void blame(const write_found *found)
{
    size_t index = 0;
    size_t count = 0;
    find_writer(found, &index, &count);
    if (found->of->is.kind == GLOBAL) {
        variable written;
        verify_variable_at(found->address, &written);
        verify_fail(PLAIT_EFAILED, index, count, "wrote the global %s%s" REMEDY,
                    verify_describe(&written), role_of(found));
    }
    static const char *const places[] = {
        [HEAP] = "heap", [STACK] = "stack", [MAPPED] = "mapped memory"};
    char holder[600] = "";
    name_holder(found, holder, sizeof holder);
    verify_fail(PLAIT_EFAILED, index, count,
                "wrote the caller's %s through a pointer (at 0x%jx%s%s)" REMEDY,
                places[found->of->is.kind], (uintmax_t)found->address, role_of(found), holder);
}

void verify_check_memory(void)
{
    verify_mappings();
    surveyed = false;
    excused.size = adopted.size = 0;
    write_found first = {0};
    EACH (const span, of, spans) {
        range extent = {0, of->is.at.start};
        for (uintptr_t at = 0;
             is_there(of) && (at = next_change(of, extent.end)) < of->is.at.end;) {
            if (!is_excused(of, at, &extent)) {
                first = first.of != NULL ? first : (write_found){of, at};
                break;
            }
            APPEND(range, excused) = extent;
        }
    }
    if (first.of != NULL)
        blame(&first);
    if (excused.size > 0)
        verify_watch_accept();
    EACH (const block, held, adopted)
        watch(*held);
}

void verify_watch_accept(void)
{
    verify_mappings();
    EACH (const span, of, spans)
        if (is_there(of))
            take_copy(of);
}
