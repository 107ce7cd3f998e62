/* The board of open work: a stack of postings for each thread that has any.
 *
 * A posting names an offer that lives on its poster's stack. Whoever wants to read the offer first
 * pins the posting, and the poster cannot withdraw a pinned one. So the offer, and every frame
 * above it, is alive while it is judged. tests/api/pool/protocol.pml is a model of this. */
#ifndef PL_BOARD_H
#define PL_BOARD_H

#include "base/thread.h"

/* A piece of work that is one thread's to run. The rest of it is for `run`. */
typedef struct pl_grant {
    void (*run)(const struct pl_grant *grant);
    void *subject; /* the offer */
    uint64_t generation;
    uint16_t member;
    uint16_t permit;
    bool more; /* the offer has work for further threads */
} pl_grant;

typedef enum pl_verdict {
    PL_REFUSED, /* not this thread, or not now */
    PL_SHARED,  /* granted, and others may ask too */
    PL_TAKEN,   /* granted whole */
    PL_SPENT    /* nobody need ask again */
} pl_verdict;

typedef struct pl_offer {
    /* Called with the posting pinned, so it must be quick. A thread that is not `idle` waits in a
     * frame above `frame`, and has a place in its budget already. */
    pl_verdict (*take)(struct pl_offer *offer, const pl_frame *frame, bool idle, pl_grant *grant);
} pl_offer;

typedef struct pl_posting {
    _Atomic uintptr_t offer;  /* 0, or its address with a state in the lowest two bits */
    _Atomic uintptr_t serial; /* tells it from the last one here; odd once it is proven */
    const pl_frame *_Atomic frame;
} pl_posting;

typedef struct pl_board pl_board;

/* This thread's stack. It is full, and so is of no use, until pl_board_open has succeeded. */
typedef struct pl_poster {
    pl_posting *top;
    pl_posting *end;
    uintptr_t serial;
    pl_board *board;
} pl_poster;

extern PL_THREAD_LOCAL pl_poster pl_own_postings;

void pl_board_open(void);
void pl_board_close(void);
/* In a forked child: what was posted before the fork is the parent's to share. */
void pl_board_forget(void);

/* NULL if there is no room, and then the poster does the work alone. */
static inline pl_posting *pl_post(pl_offer *offer, const pl_frame *frame)
{
    pl_posting *posting = pl_own_postings.top;
    if (__builtin_expect(posting == pl_own_postings.end, 0))
        return NULL;
    pl_own_postings.top = posting + 1;
    /* Relaxed: the store below publishes these. */
    atomic_store_explicit(&posting->serial, pl_own_postings.serial += 2, memory_order_relaxed);
    atomic_store_explicit(&posting->frame, frame, memory_order_relaxed);
    /* Sequentially consistent: the poster next reads whether anyone sleeps, and a thread says that
     * it will sleep before it reads this. One of the two must see the other. */
    atomic_store(&posting->offer, (uintptr_t)offer);
    return posting;
}

/* The work is known to be worth sharing, so its poster gets no head start. It is only a hint. */
static inline void pl_posting_prove(pl_posting *posting)
{
    atomic_fetch_or_explicit(&posting->serial, 1, memory_order_relaxed);
}

/* Whether this thread's latest posting is still there for others. It is only a hint. */
bool pl_board_latest_is_open(void);

bool pl_withdraw_slowly(pl_posting *posting);

/* Of the latest posting. False if the offer was taken whole. */
static inline bool pl_withdraw(pl_posting *posting, pl_offer *offer)
{
    uintptr_t untouched = (uintptr_t)offer;
    pl_own_postings.top = posting;
    /* Acquire: whoever has pinned it has finished with the offer, which may now be overwritten. */
    return __builtin_expect(atomic_compare_exchange_strong_explicit(&posting->offer, &untouched, 0,
                                                                    memory_order_acquire,
                                                                    memory_order_relaxed),
                            1) ||
           pl_withdraw_slowly(posting);
}

/* Work that is withdrawn within this many seconds is better off without help. */
#define PL_HEAD_START 2.5e-6

/* One pass over the other threads' postings, each thread's oldest first. */
typedef struct pl_search {
    pl_board *first;
    pl_board *board;
    pl_posting *posting;
    uintptr_t serial;
    const pl_frame *frame;
    uintptr_t activity; /* differs between passes if a thread has begun new work */
} pl_search;

/* `first` may be NULL. */
void pl_search_begin(pl_search *search, pl_board *first);
/* Goes to the next open posting; false at the end. Unless it is proven, the searcher then lets
 * PL_HEAD_START pass. */
bool pl_search_next(pl_search *search);

static inline bool pl_search_proven(const pl_search *search)
{
    return search->serial % 2 == 1;
}

/* Whether the posting is still the one that was found. */
bool pl_search_lasts(pl_search *search);
/* Asks the offer for work. A thread that waits gives the frame that it waits for as `within`, and
 * gets only work that descends from it. */
bool pl_search_take(pl_search *search, const pl_frame *within, pl_grant *grant);

/* Whether any thread, even this one, has an open offer other than `except`. */
bool pl_board_has_offers(const void *except);

#endif
