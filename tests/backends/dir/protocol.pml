/* The dir lock's protocol (docs/lock-format.md), with pauses, kills, renames that succeed but report
 * failure, and one Theano process. model.sh runs it.
 *
 * Each file-system call is one step, and any process may be delayed between any two. There is no
 * clock: a fault marks a process `late`, which lets others find that its lease has run out.
 *
 * It checks that no two holders are within their leases, that such a holder's record is never
 * removed, that tokens rise, and that no process waits for good. */

#define MOST 3
#define THEANO MOST
#define NOBODY 255

/* The safeguards. A run may remove one. */
#define SWAP 1       /* taking the baton fails if its name has changed */
#define PATIENCE 2   /* it is taken only from a holder that is dead or late */
#define BEAT 3       /* a heartbeat changes its name */
#define SWEEP 4      /* the taker removes older work directories */
#define WORK_FIRST 5 /* a work directory exists before its owner takes the baton */
#define FENCE 6      /* a record is removed only by moving it into a work directory */
#define NONCE 7      /* a failed rename is checked */
#define MKDIR 8      /* the visible directory is made, not renamed into place */
#define PUT_BACK 9   /* a record that was not the one judged is put back */

/* Set from the environment, so that one verifier serves every run. */
byte removed, contenders, faults, theano_rounds;
#define kept(safeguard) (removed != safeguard)

byte generation, beat, owner = NOBODY; /* the baton's name */

mtype = { absent, bare, record }; /* bare: a directory with no record yet */
mtype visible = absent;
byte author = NOBODY, version; /* who made it; a record's generation, or Theano's round */

byte work[MOST];     /* the generation of each work directory, or 0 */
bool has_id[MOST];   /* the record in it */
bool evicted[MOST];  /* it holds a record of Theano's that was not the one judged */

bool late[MOST + 1], dead[MOST + 1], holding[MOST + 1];
byte theano_round, last_token;
/* The races that Theano's own protocol leaves open, which the manual lists as limits. */
bool excused;

#define gone(p) (late[p] || dead[p])
#define sure(p) (holding[p] && !gone(p))
#define alone (sure(0) + sure(1) + sure(2) + sure(THEANO) <= 1 || excused)
#define shows(p, v) (visible == record && author == p && version == v)
#define takeable (owner == NOBODY || gone(owner) || !kept(PATIENCE))
#define stale_below(g) \
    (visible == absent || (visible == record && author != THEANO && version < g) || \
     ((visible == bare || author == THEANO) && gone(author)) || \
     (author == THEANO && version != theano_round))

inline clear() { visible = absent; author = NOBODY; version = 0 }

/* If it hits a directory that another has just made, two may come to write in the next one. Ours
 * link, so one of them fails. Theano overwrites. */
inline rmdir() {
    if
    :: visible == bare ->
        excused = excused ||
                         (author != me && !dead[author] && theano_rounds + theano_round > 0);
        clear()
    :: else
    fi
}

inline make_work() { work[me] = mine; has_id[me] = true }

inline remove_work(p) {
    excused = excused || evicted[p];
    work[p] = 0; has_id[p] = false; evicted[p] = false
}

/* Renames the visible directory into the work directory, or sets `ok` to false. */
inline take_out() {
    d_step {
        ok = visible != absent && (work[me] != 0 || !kept(FENCE));
        if
        :: ok ->
            assert(visible == bare || author == THEANO || !sure(author) || excused);
            evicted[me] = kept(PUT_BACK) && author == THEANO &&
                          !shows(seen_author, seen_version);
            taken = visible; seen_version = version;
            clear()
        :: else
        fi
    }
    if
    :: evicted[me] ->
        d_step { ok = visible == absent; if :: ok -> visible = bare; author = me :: else fi }
        d_step {
            if
            :: ok && evicted[me] && visible != record ->
                excused = excused || taken == bare || author == THEANO;
                visible = taken; author = THEANO; version = seen_version; evicted[me] = false
            :: else -> excused = true; if :: ok -> rmdir() :: else fi
            fi;
            ok = false
        }
    :: else
    fi
}

inline heartbeat() {
    d_step {
        ok = owner == me && generation == mine;
        holding[me] = sure(me);
        if :: ok -> beat = beat + kept(BEAT); late[me] = false :: else fi
    }
    d_step { ok = ok && shows(me, mine) && has_id[me]; holding[me] = ok; assert(alone) }
}

proctype contender(byte me)
{
    byte mine, seen_beat, seen_owner, seen_author, seen_version;
    mtype taken;
    bool ok, granted;
    {
        skip;
look:   atomic {
            takeable && stale_below(generation + 1);
            mine = generation + 1; seen_beat = beat; seen_owner = owner
        }
        d_step { if :: kept(WORK_FIRST) -> make_work() :: else fi }
        atomic {
            ok = (generation == mine - 1 && beat == seen_beat && owner == seen_owner) || !kept(SWAP);
            seen_beat = 0; seen_owner = 0;
            if
            :: ok ->
                generation = mine; beat = 0; owner = me; late[me] = false;
                if
                :: faults > 0 -> faults--; ok = kept(NONCE) && owner == me /* it reports failure */
                :: true
                fi
            :: else
            fi
        }
        if :: !ok -> goto clean :: else fi;
        d_step { if :: !kept(WORK_FIRST) -> make_work() :: else fi }

#define older(p) (kept(SWEEP) && work[p] != 0 && work[p] < mine)
        do
        :: d_step { older(0) && has_id[0] -> has_id[0] = false }
        :: d_step { older(1) && has_id[1] -> has_id[1] = false }
        :: d_step { older(2) && has_id[2] -> has_id[2] = false }
        :: d_step { older(0) && !has_id[0] -> remove_work(0) }
        :: d_step { older(1) && !has_id[1] -> remove_work(1) }
        :: d_step { older(2) && !has_id[2] -> remove_work(2) }
        :: !older(0) && !older(1) && !older(2) -> break
        od;

        atomic { ok = stale_below(mine); taken = visible; seen_author = author; seen_version = version }
        if
        :: ok && taken == bare -> d_step { ok = visible != record; rmdir() }
        :: ok && taken == record -> take_out()
        :: else
        fi;
        if :: !ok -> goto let_go :: else fi;

        if
        :: kept(MKDIR) ->
            d_step { ok = visible == absent; if :: ok -> visible = bare; author = me :: else fi }
            if :: !ok -> goto let_go :: else fi
        :: else
        fi;
        d_step {
            ok = has_id[me] && (visible == bare || (visible == absent && !kept(MKDIR)));
            if :: ok -> visible = record; author = me; version = mine :: else fi
        }
        if :: !ok -> d_step { rmdir() } goto let_go :: else fi;

        heartbeat();
        d_step {
            granted = ok;
            if :: sure(me) -> assert(mine > last_token); last_token = mine :: else fi
        }
        if :: ok -> heartbeat() :: else fi;

let_go: atomic { holding[me] = false; ok = shows(me, mine); seen_author = me; seen_version = mine }
        if :: ok -> take_out() :: else fi;
        d_step { if :: owner == me && generation == mine -> owner = NOBODY; beat = 0 :: else fi }
clean:  atomic { remove_work(me); mine = 0; seen_author = 0; seen_version = 0; taken = absent; ok = false }
        /* A contender may lose any number of races. This bounds the generations. */
        if :: !granted && generation <= contenders + 1 -> goto look :: else fi
    } unless { dead[me] }
}

proctype theano(byte me)
{
    {
        do
        :: d_step {
               theano_rounds > 0 && visible == absent;
               theano_rounds--; theano_round++; late[THEANO] = false;
               visible = bare; author = THEANO; version = theano_round
           }
           d_step {
               /* If it was late here, it may overwrite the record of whoever took over. */
               excused = excused || late[THEANO];
               if
               :: visible != absent ->
                   visible = record; author = THEANO; version = theano_round; holding[THEANO] = true
               :: else
               fi;
               assert(alone)
           }
           d_step {
               holding[THEANO] = false;
               if :: shows(THEANO, theano_round) -> visible = bare :: else fi
           }
           d_step { theano_round++; rmdir() }
        :: break
        od
    } unless { dead[THEANO] }
}

inline strike(p) {
    faults--;
    if :: !late[p] -> late[p] = true :: dead[p] = true fi
}

init
{
    atomic {
        c_code {
            now.removed = atoi(getenv("REMOVED"));
            now.contenders = atoi(getenv("CONTENDERS"));
            now.faults = atoi(getenv("FAULTS"));
            now.theano_rounds = atoi(getenv("THEANO_ROUNDS"));
        };
        run contender(0);
        run contender(1);
        if :: contenders > 2 -> run contender(2) :: else fi;
        if :: theano_rounds > 0 -> run theano(THEANO) :: else fi
    }
end:
    do
    :: atomic { faults > 0 && !dead[0] -> strike(0) }
    :: atomic { faults > 0 && !dead[1] -> strike(1) }
    :: atomic { faults > 0 && !dead[2] && contenders > 2 -> strike(2) }
    :: atomic { faults > 0 && !dead[THEANO] && theano_round > 0 -> strike(THEANO) }
    od
}
