/* A lock's faults. */
#include "broken.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const plait_lock_backend *theirs;
static pid_t loader;
static _Atomic uint64_t *family_tokens; /* shared with forks, but not with other programs */
static atomic_bool stale_waiter;
static atomic_int held_here;
static _Atomic(const char *) latest_name;
static void *_Atomic latest_lock;

/* Writes the name under which the sound backend is asked. */
static void rename_lock(char *to, const char *name)
{
    unsigned hash = 0;
    for (const char *at = name; *at != '\0'; at++)
        hash = hash * 31 + (unsigned char)*at;
    const int folder = (int)(strrchr(name, '/') - name);
    if (fault("overstates-extent"))
        sprintf(to, "%s.%d", name, (int)loader);
    else if (fault("excludes-only-threads"))
        sprintf(to, "%s.%d", name, (int)getpid());
    else if (fault("hashes-names"))
        sprintf(to, "%.*s/%u", folder, name, hash % 1024);
    else
        sprintf(to, "%.*s", fault("cuts-names") ? folder + 128 : PLAIT_LOCK_NAME_MAX, name);
}

static int ask(plait_lock_claim *claim, double timeout)
{
    if (theirs->open != NULL)
        return theirs->acquire(claim, timeout);
    char renamed[PLAIT_LOCK_NAME_MAX + 16];
    const char *name = claim->name;
    rename_lock(renamed, name);
    claim->name = renamed;
    const int code = theirs->acquire(claim, timeout);
    claim->name = name;
    return code;
}

static int grant_unasked(plait_lock_claim *claim)
{
    claim->state = (void *)(intptr_t)-1;
    claim->token = ++*family_tokens;
    return PLAIT_OK;
}

/* Looks and then takes, with a gap that is narrower than a thread's waking. */
static int grant_in_two_steps(plait_lock_claim *claim)
{
    if (held_here)
        return PLAIT_ETIMEOUT;
    sched_yield();
    held_here = 1;
    return grant_unasked(claim);
}

static bool is_marked(const plait_lock_claim *claim, int flags)
{
    char mark[PLAIT_LOCK_NAME_MAX + 16];
    sprintf(mark, "%s.held", claim->name);
    if (flags == 0)
        return unlink(mark) == 0;
    const int fd = open(mark, flags | O_WRONLY | O_CLOEXEC, 0600);
    return fd < 0 || close(fd) != 0;
}

static int acquire(plait_lock_claim *claim, double timeout)
{
    static _Atomic uint64_t own_tokens;
    misbehave();
    if (fault("grants-in-two-steps"))
        return grant_in_two_steps(claim);
    if (stale_waiter || (fault("survives-its-holder") && is_marked(claim, O_CREAT | O_EXCL)))
        return PLAIT_ETIMEOUT;
    if (fault("ignores-the-lease"))
        claim->lease = 3600;
    if (fault("only-excludes"))
        claim->shared = 0;
    if (claim->shared && fault("starves-writers"))
        claim->overtakes = 1;
    if (claim->shared && fault("ignores-slots"))
        claim->slots = claim->other_slots = 0;
    const int code = ask(claim, timeout);
    if (code == PLAIT_ETIMEOUT && fault("grants-twice"))
        return grant_unasked(claim);
    if (code == PLAIT_ETIMEOUT && fault("overstays"))
        nap(0.11);
    if (code == PLAIT_ENOTFOUND && fault("hides-a-missing-directory"))
        return host->fail(PLAIT_ESYSTEM, "cannot open %s", claim->name);
    if (code != PLAIT_OK)
        return code != PLAIT_ETIMEOUT && fault("fails-without-a-word") ? -1 : code;
    if (fault("repeats-tokens"))
        claim->token = 1;
    if (fault("counts-in-each-process"))
        claim->token = ++own_tokens;
    if (fault("counts-in-each-program"))
        claim->token = ++*family_tokens;
    if (fault("lacks-cloexec-while-held"))
        fcntl((int)(intptr_t)claim->state, F_SETFD, 0);
    latest_name = claim->name;
    latest_lock = claim->lock;
    held_here++;
    return PLAIT_OK;
}

static int release(plait_lock_claim *claim)
{
    held_here = 0;
    if (fault("survives-its-holder"))
        is_marked(claim, 0);
    if (fault("keeps-the-lock"))
        return PLAIT_OK;
    if (fault("only-closes"))
        return close((int)(intptr_t)claim->state);
    const int code = theirs->release(claim);
    return code == PLAIT_ELOST && fault("hides-a-loss") ? PLAIT_OK : code;
}

static void withdraw(plait_lock_claim *claim)
{
    stale_waiter = fault("stays-in-the-queue");
    if (theirs->withdraw != NULL && !fault("keeps-its-state"))
        theirs->withdraw(claim);
}

static int renew(plait_lock_claim *claim)
{
    return fault("only-says-renewed") ? PLAIT_OK : theirs->renew(claim);
}

static void close_lock(void *lock)
{
    if (!fault("never-closes"))
        theirs->close(lock);
}

static int place(char *text, size_t size)
{
    static atomic_int calls;
    snprintf(text, size, "place %d", fault("moves") ? calls++ : 0);
    return PLAIT_OK;
}

static int owner(void *lock, const char *name, char *text, size_t size)
{
    static atomic_int calls;
    const int code = theirs->owner(lock, name, text, size);
    if (fault("changes-its-words") && text[0] != '\0')
        snprintf(text, size, "holder %d", calls++);
    if (fault("knows-only-its-own") && held_here == 0)
        text[0] = '\0';
    return code;
}

static int evict(void *lock, const char *name)
{
    if (fault("only-says-broken"))
        return PLAIT_OK;
    if (fault("breaks-others") && latest_name != NULL)
        theirs->evict(latest_lock, latest_name);
    if (fault("deletes-anything"))
        unlink(name);
    return theirs->evict(lock, name);
}

void break_lock(plait_plugin *plugin)
{
    static plait_lock_backend lock;
    theirs = sound->lock;
    loader = getpid();
    family_tokens = mmap(NULL, sizeof *family_tokens, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    lock = *theirs;
    lock.acquire = acquire;
    lock.release = fault("lacks-release") ? NULL : release;
    lock.withdraw = withdraw;
    lock.place = place;
    lock.renew = theirs->renew != NULL && !fault("lacks-renew") ? renew : NULL;
    lock.close = theirs->close != NULL ? close_lock : NULL;
    lock.owner = theirs->owner != NULL ? owner : NULL;
    lock.readers = fault("lists-no-readers") ? NULL : theirs->readers;
    lock.evict = theirs->evict != NULL ? evict : NULL;
    plugin->lock = &lock;
}
