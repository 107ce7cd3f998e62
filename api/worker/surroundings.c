#include "worker/surroundings.h"

#include "base/global.h"
#include "common/hash.h"
#include "common/process.h"
#include "common/thread.h"
#include "settings/log.h"
#include "worker/guard.h"

#include <langinfo.h>
#include <string.h>
#include <sys/stat.h>

static const int categories[PL_LOCALE_CATEGORIES] = {LC_CTYPE,   LC_NUMERIC,  LC_TIME,
                                                     LC_COLLATE, LC_MONETARY, LC_MESSAGES};

/* Of the locale that is in force on this thread. */
static const char *locale_name(int category)
{
    return nl_langinfo(_NL_LOCALE_NAME(category));
}

/* An empty name leaves the worker's locale alone. */
static void set_name(char *place, const char *name)
{
    if (strlen(name) < PL_LOCALE_NAME)
        memcpy(place, name, strlen(name) + 1);
}

void pl_surroundings_capture(pl_surroundings *callers)
{
    pl_process_habits habits = {.umask = PL_UMASK_UNKNOWN};
    pl_process_habits_now(&habits, pl_fork_stamp());
    const locale_t own = uselocale((locale_t)0);
    *callers = (pl_surroundings){.known = true,
                                 .blocked = pl_signal_mask(),
                                 .ignored = habits.ignored,
                                 .caught = habits.caught,
                                 .umask = habits.umask,
                                 .digest = habits.digest,
                                 .own_locale = own != LC_GLOBAL_LOCALE ? own : (locale_t)0};
    for (size_t i = 0; i < PL_LOCALE_CATEGORIES; i++)
        set_name(callers->locale[i], locale_name(categories[i]));
}

void pl_surroundings_write(pl_buffer *out, const pl_surroundings *callers)
{
    pl_buffer_add_u64(out, callers->blocked);
    pl_buffer_add_u64(out, callers->ignored);
    pl_buffer_add_u64(out, callers->caught);
    pl_buffer_add_u64(out, callers->umask);
    for (size_t i = 0; i < PL_LOCALE_CATEGORIES; i++)
        pl_buffer_add_text(out, callers->locale[i]);
}

void pl_surroundings_read(pl_surroundings *callers, plait_bytes bytes)
{
    pl_reader reader = pl_reader_of(bytes);
    *callers = (pl_surroundings){0};
    callers->blocked = pl_read_u64(&reader);
    callers->ignored = pl_read_u64(&reader);
    callers->caught = pl_read_u64(&reader);
    callers->umask = pl_read_u64(&reader);
    for (size_t i = 0; i < PL_LOCALE_CATEGORIES; i++)
        set_name(callers->locale[i], pl_read_field(&reader).data);
    callers->known = !reader.failed;
}

/* Returns false if this machine has no such locale. */
static bool take_category(pl_stay *stay, int category, const char *name)
{
    if (stay->isolated)
        return setlocale(category, name) != NULL;
    if (stay->made == (locale_t)0 &&
        (stay->made = duplocale(uselocale((locale_t)0))) == (locale_t)0)
        return false;
    const locale_t changed = newlocale(1 << category, name, stay->made);
    stay->made = changed != (locale_t)0 ? changed : stay->made;
    return changed != (locale_t)0;
}

static void take_locale(pl_stay *stay)
{
    static _Atomic uint64_t missing;
    const pl_surroundings *callers = stay->callers;
    for (size_t i = 0; callers->own_locale == (locale_t)0 && i < PL_LOCALE_CATEGORIES; i++) {
        const char *name = callers->locale[i];
        if (name[0] == '\0' || strcmp(name, locale_name(categories[i])) == 0 ||
            take_category(stay, categories[i], name))
            continue;
        take_category(stay, categories[i], "C");
        const uint64_t digest = pl_hash(0, name, strlen(name));
        if (atomic_exchange(&missing, digest) != digest)
            pl_log(PLAIT_LOG_WARNING,
                   "the caller's locale \"%s\" is not installed here, so its items run in \"C\"",
                   name);
    }
    const locale_t wanted = callers->own_locale != (locale_t)0 ? callers->own_locale : stay->made;
    stay->locale = wanted != (locale_t)0 ? uselocale(wanted) : (locale_t)0;
}

/* Gives those of the standard `signals` that have one action another, and returns them. */
static uint64_t replace_actions(uint64_t signals, void (*from)(int), void (*to)(int))
{
    uint64_t replaced = 0;
    struct sigaction old;
    for (int signal = 1; signals != 0 && signal <= SIGSYS; signal++)
        if ((signals & pl_signal_bit(signal)) != 0 && sigaction(signal, NULL, &old) == 0 &&
            old.sa_handler == from &&
            sigaction(signal, &(struct sigaction){.sa_handler = to}, NULL) == 0)
            replaced |= pl_signal_bit(signal);
    return replaced;
}

void pl_surroundings_enter(pl_stay *stay, const pl_surroundings *callers, bool isolated, bool timed)
{
    *stay = (pl_stay){.callers = callers, .isolated = isolated};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &stay->cancel_state);
    if (isolated)
        pl_guard_heed(callers->ignored, callers->caught);
    else
        stay->defaulted = replace_actions(callers->ignored, SIG_DFL, SIG_IGN);
    if (!callers->known)
        return;
    /* An isolated worker blocks nothing between chunks. */
    if (!isolated || callers->blocked != 0)
        stay->blocked = pl_signal_mask_swap(isolated ? pl_guard_blockable(callers->blocked, timed)
                                                     : callers->blocked);
    if (callers->umask < PL_UMASK_UNKNOWN)
        stay->umask = umask((mode_t)callers->umask);
    take_locale(stay);
}

/* They would have stayed pending in the caller, and must not end the worker once it unblocks them.
 */
static void discard_pending(uint64_t signals)
{
    sigset_t set = {0};
    memcpy(&set, &signals, sizeof signals);
    while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0)
        continue;
}

void pl_surroundings_leave(const pl_stay *stay)
{
    const pl_surroundings *callers = stay->callers;
    replace_actions(stay->defaulted, SIG_IGN, SIG_DFL);
    if (stay->locale != (locale_t)0)
        uselocale(stay->locale);
    if (stay->made != (locale_t)0)
        freelocale(stay->made);
    if (callers->known && callers->umask < PL_UMASK_UNKNOWN && stay->umask != callers->umask)
        umask((mode_t)stay->umask);
    if (callers->known && stay->isolated && callers->blocked != 0)
        discard_pending(callers->blocked);
    if (callers->known && (!stay->isolated || callers->blocked != 0))
        pl_signal_mask_swap(stay->blocked);
    pthread_setcancelstate(stay->cancel_state, NULL);
}
