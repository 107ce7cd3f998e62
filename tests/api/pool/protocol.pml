/* The pool's board and its sleeping, for Spin. Each step that matters here is a sequentially
 * consistent access in api/pool, so interleavings are all that the hardware can add.
 *
 * A poster posts ROUNDS offers, one after the other, in the same place. If an offer is long, the
 * poster needs a helper to take it. With one of HELPERS, that may in turn post an offer which only
 * the waiting poster is there to take. With two, background work takes one away for good. A lost
 * wake-up shows as an invalid end state. REMOVED takes out one safeguard. */
#define PIN 1       /* a poster cannot withdraw a pinned posting */
#define LAST_LOOK 2 /* a watcher looks once more after it has said that the watch has lapsed */
#define HAND_ON 3   /* whoever takes a watcher away finds another */
#define SLEEP_CAS 4 /* a helper falls asleep only if its mailbox is still empty */
#define HINT 5      /* a search reads the mailbox again after it has cleared a hint */
#define RECHECK 6   /* a waiter looks once more after it has said that it will sleep */
#define PATIENCE 7  /* a search waits for a helper that is taking work, and may not get it */
#define has(safeguard) (removed != safeguard)

#define NONE 255

mtype = { EMPTY, OPEN, PINNED, TAKEN, BUSY, TAKING, IDLE, NUDGED, ASLEEP, RESERVED, MAILED };

byte removed, helpers, rounds;

mtype posting[2] = EMPTY; /* the poster's, and that of the helper which runs its offer */
bool alive[2];            /* the offer's memory */
bool done[2];
byte runs[2];

mtype mailbox[2] = IDLE;
bool hint[2] = true;
bool lapsed = true;
byte watchers;
byte wakes;

#define is_idle(state) (state == IDLE || state == NUDGED || state == ASLEEP)

/* ends_up_idle */
inline read(helper, state) {
    atomic { !has(PATIENCE) || mailbox[helper] != TAKING -> state = mailbox[helper] }
}

/* pl_helper_find */
inline find(found, was) {
    found = 0;
    do
    :: found == helpers -> found = NONE; break
    :: found < helpers && !hint[found] -> found++
    :: found < helpers && hint[found] ->
again:  read(found, was);
        if
        :: !is_idle(was) ->
            hint[found] = false;
            if
            :: has(HINT) -> read(found, was)
            :: else
            fi;
            if
            :: is_idle(was) -> hint[found] = true
            :: else
            fi
        :: else
        fi;
        if
        :: is_idle(was) ->
            atomic {
                was = mailbox[found];
                if
                :: is_idle(was) -> mailbox[found] = RESERVED
                :: else
                fi
            }
            if
            :: is_idle(was) -> break
            :: else -> goto again
            fi
        :: else -> found++
        fi
    od
}

/* have_watcher in pool.c */
inline have_watcher() {
    if
    :: watchers == 0 ->
        find(other, other_was);
        if
        :: other != NONE -> mailbox[other] = NUDGED; hint[other] = true
        :: else
        fi;
        atomic { other = 0; other_was = 0 }
    :: else
    fi
}

inline hand_on_watch() {
    lapsed = true;
    if
    :: has(HAND_ON) && (posting[0] == OPEN || posting[0] == PINNED) -> have_watcher()
    :: else
    fi
}

/* pl_budget_wake */
inline wake() {
    atomic {
        if
        :: wakes % 2 == 1 -> wakes = (wakes + 1) % 8
        :: else
        fi
    }
}

inline post(which) {
    atomic { alive[which] = true; done[which] = false; runs[which] = 0 }
    posting[which] = OPEN;
    wake()
}

/* pl_search_take */
inline take(which, got) {
    atomic {
        posting[which] != PINNED ->
        got = (posting[which] == OPEN);
        if
        :: got && has(PIN) -> posting[which] = PINNED
        :: else
        fi
    }
    if
    :: got -> assert(alive[which]); posting[which] = TAKEN
    :: else
    fi
}

inline withdraw(which, taken) {
    atomic { posting[which] != PINNED -> taken = (posting[which] == TAKEN); posting[which] = EMPTY }
}

inline finish(which) {
    atomic { assert(alive[which]); runs[which]++ }
    done[which] = true;
    wake()
}

proctype poster() {
    byte round, other, seen;
    mtype other_was;
    bool taken, got;
    for (round : 1 .. rounds) {
        post(0);
        atomic { got = lapsed; lapsed = false }
        if
        :: got -> have_watcher()
        :: else
        fi;
        if
        :: true
        :: true -> posting[0] == TAKEN
        fi;
        withdraw(0, taken);
        /* pl_await */
        do
        :: !taken -> runs[0]++; break
        :: taken && done[0] -> break
        :: taken && !done[0] && helpers == 1 ->
            atomic { wakes = wakes | 1; seen = wakes }
            got = false;
            if
            :: has(RECHECK) -> take(1, got)
            :: else
            fi;
            if
            :: got -> finish(1)
            :: !got && has(RECHECK) && done[0]
            :: else -> wakes != seen
            fi
        od;
        atomic { assert(runs[0] == 1); alive[0] = false; seen = 0; got = false }
    }
}

/* pl_background_start, with work that never ends. */
proctype starter() {
    byte helper, other;
    mtype was, other_was;
    find(helper, was);
    if
    :: helper != NONE ->
        mailbox[helper] = MAILED;
        if
        :: was == NUDGED -> hand_on_watch()
        :: else
        fi
    :: else
    fi
}

inline set_idle() {
    mailbox[me] = IDLE;
    hint[me] = true
}

/* `look` in idle.c */
inline look() {
    if
    :: posting[0] == OPEN || posting[0] == PINNED ->
        atomic {
            granted = (mailbox[me] == IDLE);
            if
            :: granted -> mailbox[me] = TAKING
            :: else
            fi
        }
        if
        :: granted ->
            take(0, granted);
            if
            :: !granted -> set_idle()
            :: else -> mailbox[me] = BUSY
            fi
        :: else
        fi
    :: else
    fi
}

/* await_mail */
proctype helper(byte me) {
    byte other;
    mtype other_was;
    bool on_duty, nudged, watches, granted;
    do
    :: atomic { mailbox[me] == MAILED -> mailbox[me] = BUSY }
        if
        :: on_duty -> hand_on_watch()
        :: else
        fi;
        break
    :: atomic {
            mailbox[me] == IDLE || mailbox[me] == NUDGED ->
            nudged = (mailbox[me] == NUDGED);
            mailbox[me] = IDLE
        }
        atomic {
            watches = (watchers == 0);
            watchers = watchers + watches;
            on_duty = on_duty || watches || nudged
        }
        if
        :: watches ->
            look();
            watchers--;
            lapsed = true;
            if
            :: has(LAST_LOOK) && !granted -> look()
            :: else
            fi
        :: !watches && nudged -> look()
        :: else
        fi;
        if
        :: granted ->
            hand_on_watch();
            if
            :: true
            :: helpers == 1 -> post(1); done[1]; withdraw(1, granted); alive[1] = false
            fi;
            atomic { on_duty = false; granted = false }
            set_idle();
            finish(0)
        :: !granted && mailbox[me] == IDLE ->
            on_duty = false;
            atomic {
                if
                :: mailbox[me] == IDLE || !has(SLEEP_CAS) && mailbox[me] == NUDGED ->
                    mailbox[me] = ASLEEP
                :: else
                fi
            }
end:        mailbox[me] != ASLEEP
        :: else
        fi
    od
}

init {
    atomic {
        c_code {
            now.removed = atoi(getenv("REMOVED"));
            now.helpers = atoi(getenv("HELPERS"));
            now.rounds = atoi(getenv("ROUNDS"));
        };
        run poster();
        run helper(0);
        if
        :: helpers == 2 -> run starter(); run helper(1)
        :: else
        fi
    }
}
