/* The backlog behind a posting (api/pool/backlog.h), for Spin. The posting itself is in
 * protocol.pml, and its pin lets in one thief at a time.
 *
 * The owner has no fence between its store to `newest` and its load of `closed`, so that store waits
 * in `delayed`. Stores are releases, and so arrive in order. The owner pushes and pops at will,
 * ROUNDS times. It may also stay in a left half until a thief has all that is pending, so work that
 * no thief can reach shows as an invalid end state. REMOVED takes out one safeguard. */
#define FENCE 1   /* a thief has the owner's stores arrive, unless the owner has heeded it */
#define RECHECK 2 /* the owner reads `closed` again after a push */
#define LOCK 3    /* the owner reclaims under the lock */
#define UNLIST 4  /* what the owner reclaims leaves the thieves' list */
#define has(safeguard) (removed != safeguard)

/* Work is known by its depth, from 1, so that `older` is one less and 0 is NULL. */
#define DEEPEST 3

byte removed, rounds;

bool closed, heeded, locked;
byte newest, next, last_taken;
byte newer[DEEPEST + 1];
chan delayed = [2] of { byte };

bool alive[DEEPEST + 1];
byte runs[DEEPEST + 1];

inline drain() {
    atomic {
        do
        :: nempty(delayed) -> delayed ? newest
        :: empty(delayed) -> break
        od
    }
}

proctype memory() {
end: do
    :: delayed ? newest
    od
}

inline run_once(work) {
    assert(alive[work] && runs[work] == 0);
    runs[work]++
}

/* pl_backlog_pop, and then pl_backlog_reclaim if need be */
inline pop() {
    delayed ! depth - 1;
    if
    :: closed ->
        drain();
        heeded = true;
        atomic { !locked || !has(LOCK) -> mine = !locked; locked = true }
        taken = (last_taken == depth);
        if
        :: taken -> last_taken = depth - 1
        :: !taken && has(UNLIST) && next == depth -> next = 0
        :: !taken && has(UNLIST) && next != depth -> newer[depth - 1] = 0
        :: else
        fi;
        locked = locked && !mine
    :: else
    fi;
    atomic {
        if
        :: taken -> assert(runs[depth] == 1)
        :: else -> run_once(depth)
        fi;
        alive[depth] = false;
        depth--;
        taken = false;
        mine = false
    }
}

proctype owner() {
    byte depth, pushes;
    bool taken, mine;
    do
    :: depth < DEEPEST && pushes < rounds && !closed ->
        atomic { pushes++; depth++; alive[depth] = true; runs[depth] = 0; newer[depth] = DEEPEST }
        delayed ! depth;
        if
        :: has(RECHECK) && closed -> pop()
        :: else
        fi
    :: closed && !heeded -> drain(); heeded = true /* without_backlog */
    :: true -> closed = true                       /* pl_mark_dirty */
    :: depth > 0 -> pop()
    :: depth > 0 -> skip; runs[depth] == 1
    :: depth == 0 -> break
    od
}

proctype thief() {
    byte work;
    /* pl_backlog_list */
    closed = true;
    if
    :: heeded
    :: has(FENCE) -> drain()
    :: !has(FENCE)
    fi;
    atomic { !locked -> locked = true }
    work = newest;
    do
    :: work > 0 -> atomic { assert(alive[work]); newer[work] = next; next = work; work-- }
    :: else -> break
    od;
    locked = false;
    /* `take` in both.c, until the posting is spent */
    do
    :: atomic { !locked -> locked = true }
        work = next;
        if
        :: work == 0 -> locked = false; break
        :: else ->
            atomic { run_once(work) }
            last_taken = work;
            next = newer[work];
            locked = false
        fi
    od
}

init {
    atomic {
        c_code {
            now.removed = atoi(getenv("REMOVED"));
            now.rounds = atoi(getenv("ROUNDS"));
        };
        run memory();
        run owner();
        run thief()
    }
}
