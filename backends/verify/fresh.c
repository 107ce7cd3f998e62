/* Finds tasks that depend on more than their data, by running them in a fresh process too. */
#include "module.h"

#include "common/size.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define WORD sizeof(uintptr_t)
#define NAMING_SECONDS 5.0
#define MOST_POINTERS_TRIED 64U

/* SPOILT differs from HERE in padding and in what is uninitialised, and so shows where those are.
 */
enum { HERE, FRESH, SPOILT, WAYS };

static replay ways[WAYS];
static report *first[WAYS];
/* One for each byte of the call's result. */
enum { UNKNOWN, SAME, DIFFERENT };
static list marks;
static list changed_globals;

static bool any_differs(void)
{
    return marks.size == 0 || memchr(marks.data, DIFFERENT, marks.size) != NULL;
}

/* A word goes as a whole, since the high bytes of a time or an address stay the same for long. */
static bool narrow(size_t way, const unsigned char *before, const unsigned char *now, size_t size)
{
    (void)way;
    for (size_t at = 0; at < size && at < marks.size; at++) {
        const size_t word = at - at % WORD;
        if (marks.data[at] != UNKNOWN && before[at] != now[at])
            memset(marks.data + word, UNKNOWN, pl_min(WORD, marks.size - word));
    }
    return any_differs();
}

static bool seems_to_differ(size_t call)
{
    const outcome *here = outcome_of(first[HERE], call);
    const outcome *fresh = outcome_of(first[FRESH], call);
    const outcome *spoilt = outcome_of(first[SPOILT], call);
    marks.size = 0;
    if (here->state != PASSED || spoilt->state != PASSED || fresh->state == NOT_RUN ||
        spoilt->size != here->size || verify_same(first[HERE], first[FRESH], call))
        return false;
    if (fresh->state != PASSED || fresh->size != here->size)
        return true;
    const unsigned char *ours = result_of(first[HERE], call);
    const unsigned char *real = verify.emits ? ours : verify.results.data + call_at(call)->offset;
    unsigned char *mark = verify_grow(&marks, here->size);
    for (size_t at = 0; at < here->size; at++)
        mark[at] = ours[at] != real[at] || ours[at] != result_of(first[SPOILT], call)[at] ? UNKNOWN
                   : ours[at] == result_of(first[FRESH], call)[at]                        ? SAME
                                                                   : DIFFERENT;
    return any_differs();
}

static void reset(const void *changed)
{
    verify_reset(changed);
}

static bool matters(const variable *changed, size_t call)
{
    report *made = verify_replay(
        &(replay){.from = call, .to = call + 1, .prepare = reset, .context = changed});
    const outcome *now = outcome_of(made, call);
    const outcome *here = outcome_of(first[HERE], call);
    bool differs = now->state != NOT_RUN && (now->state != PASSED || now->size != here->size);
    for (size_t at = 0; !differs && at < pl_min(marks.size, now->size); at++)
        differs = marks.data[at] == DIFFERENT &&
                  result_of(made, call)[at] != result_of(first[HERE], call)[at];
    /* One that a constructor sets matters too, but leads to another outcome than the fresh one. */
    differs = differs && now->state == outcome_of(first[FRESH], call)->state;
    verify_report_free(made);
    return differs;
}

/* A task may read its own `in` and `arg`, wherever the caller keeps them. */
static bool is_data(const variable *global, size_t call)
{
    return holds(global->at, (uintptr_t)call_at(call)->call.arg) ||
           holds(global->at, (uintptr_t)call_at(call)->call.in);
}

/* Tries which of the variables that have changed since the start decides the result. */
static const variable *find_global(size_t call)
{
    static list segments;
    segments.size = changed_globals.size = 0;
    verify_segments(&segments);
    verify_mappings();
    EACH (const segment, part, segments)
        if (part->owner == PROGRAMS && !part->per_thread)
            verify_changed_variables(part->at, &changed_globals);
    const double end = verify_host->now() + NAMING_SECONDS;
    EACH (const variable, next, changed_globals)
        if (!is_data(next, call) && verify_host->now() < end && matters(next, call))
            return next;
    return NULL;
}

/* A word of a call's data that holds an address. */
typedef struct pointer {
    const char *holder; /* NULL if there is none */
    size_t offset;
    size_t call;
} pointer;

static bool is_address(const char *word)
{
    uintptr_t address = 0;
    memcpy(&address, word, sizeof address);
    const uintptr_t page = address & ~((uintptr_t)getpagesize() - 1);
    return address != 0 && msync((void *)page, 1, MS_ASYNC) == 0;
}

/* If the data is constant, the replay dies here, and its call has not run. */
static void break_pointer(const void *context)
{
    const pointer *broken = context;
    const plait_call call = verify_call_again(broken->call);
    const void *data = strcmp(broken->holder, "in") == 0 ? call.in : call.arg;
    const uintptr_t nowhere = 64;
    memcpy((void *)((uintptr_t)data + broken->offset), &nowhere, WORD);
}

static bool is_followed(const pointer *found, unsigned *tried)
{
    ++*tried;
    report *made = verify_replay(&(replay){
        .from = found->call, .to = found->call + 1, .prepare = break_pointer, .context = found});
    const bool dies = outcome_of(made, found->call)->state == DIED;
    verify_report_free(made);
    return dies;
}

/* With `followed`, only one without which the call crashes. */
static pointer find_pointer(size_t call, bool followed)
{
    const plait_call *made = &call_at(call)->call;
    const void *in = verify.in_place ? verify.inputs.data + call_at(call)->offset : made->in;
    const plait_bytes data[] = {{made->arg, verify.spec->arg_size},
                                {in, made->count * made->in_size}};
    unsigned tried = 0;
    for (size_t i = 0; i < 2; i++)
        for (pointer at = {i == 0 ? "arg" : "in", 0, call};
             at.offset + WORD <= data[i].size && tried < MOST_POINTERS_TRIED; at.offset += WORD / 2)
            if (is_address((const char *)data[i].data + at.offset) &&
                (!followed || is_followed(&at, &tried)))
                return at;
    return (pointer){0};
}

/* Padding may hold what a register did, which differs between processes. So results of one size
 * count only if a global or a pointer decides them, or if no symbols are there to tell. A pointer
 * is often valid in the fresh process too where addresses are not random, as under a debugger. */
static bool may_be_padding(size_t call)
{
    return marks.size > 0 && find_global(call) == NULL && changed_globals.size > 0 &&
           find_pointer(call, true).holder == NULL;
}

static _Noreturn void blame(size_t call)
{
    static const char *const effects[][2] = {
        [DIED] = {"crashes", "crash"},
        [FAILED] = {"fails", "fail"},
        [PASSED] = {"gives another result", "give other results"}};
    const plait_call *made = &call_at(call)->call;
    const char *effect = effects[outcome_of(first[FRESH], call)->state][made->count > 1];
    const pointer followed = find_pointer(call, true);
    const pointer suspect = followed.holder != NULL ? followed : find_pointer(call, false);
    const variable *global = find_global(call);
    char cause[800] =
        "a global that was set after start-up, a pointer in its data, or something else that only "
        "this process has. Pass what it needs by value in `in` or `arg`";
    if (global != NULL)
        snprintf(cause, sizeof cause,
                 "the global %s, which was set after start-up. Pass its value in `arg`, with "
                 "`arg_size`",
                 verify_describe(global));
    else if (suspect.holder != NULL)
        snprintf(cause, sizeof cause,
                 "a pointer in its data (at byte %zu of `%s`). Put the data itself in `in`, "
                 "`in_bytes` or `arg`",
                 suspect.offset, suspect.holder);
    verify_fail(PLAIT_EFAILED, made->index, made->count,
                "%s in a fresh process: the task depends on %s, or remove PLAIT_TASK", effect,
                cause);
}

void verify_check_fresh(void)
{
    if (verify.hopeless)
        return;
    const size_t calls = call_count();
    ways[HERE] = (replay){.to = calls};
    ways[FRESH] = (replay){.to = calls, .fresh = true};
    ways[SPOILT] = (replay){.to = calls, .fill = 0xff, .stale = 0xff};
    for (size_t way = 0; way < WAYS; way++)
        first[way] = verify_replay(&ways[way]);
    if (first[FRESH]->trouble[0] != '\0') {
        verify.tries_fresh = false;
        verify_host->log(PLAIT_LOG_WARNING, "verify cannot try this task in a fresh process: %s",
                         first[FRESH]->trouble);
    }
    for (size_t call = 0, tried = 0; call < calls && tried < MOST_SUSPECTS; call++) {
        if (!seems_to_differ(call))
            continue;
        if (!may_be_padding(call) && verify_confirm(ways, first, WAYS, call, narrow))
            blame(call);
        tried++;
    }
    for (size_t way = 0; way < WAYS; way++)
        verify_report_free(first[way]);
}
