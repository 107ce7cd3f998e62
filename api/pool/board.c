#include "pool/board.h"

#include "common/futex.h"
#include "common/memory.h"

#include <string.h>

/* A recursion that goes deeper than this offers only its oldest halves. */
#define DEPTH 512U

enum { OPEN, PINNED, TAKEN, SPENT, STATE = 3 };

/* Never freed, so that a search needs no lock. */
struct pl_board {
    _Alignas(PL_CACHE_LINE) pl_posting postings[DEPTH + 1]; /* the last stays empty */
    pl_board *next;
    atomic_bool owned;
};

PL_THREAD_LOCAL pl_poster pl_own_postings;

static pl_board *_Atomic boards;

static pl_board *find_or_add(void)
{
    for (pl_board *board = atomic_load(&boards); board != NULL; board = board->next)
        if (!atomic_load(&board->owned) && !atomic_exchange(&board->owned, true))
            return board;
    pl_board *added = pl_malloc_aligned(sizeof *added);
    if (added == NULL)
        return NULL;
    memset(added, 0, sizeof *added);
    atomic_init(&added->owned, true);
    added->next = atomic_load(&boards);
    while (!atomic_compare_exchange_weak(&boards, &added->next, added))
        continue;
    return added;
}

void pl_board_open(void)
{
    pl_board *board = pl_own_postings.board == NULL ? find_or_add() : NULL;
    if (board != NULL)
        pl_own_postings = (pl_poster){.top = board->postings,
                                      .end = board->postings + DEPTH,
                                      .serial = board->postings[0].serial & ~(uintptr_t)1,
                                      .board = board};
}

void pl_board_close(void)
{
    pl_board *board = pl_own_postings.board;
    if (board == NULL)
        return;
    while (pl_own_postings.top > board->postings)
        pl_withdraw_slowly(--pl_own_postings.top);
    pl_own_postings = (pl_poster){0};
    atomic_store(&board->owned, false);
}

void pl_board_forget(void)
{
    for (pl_board *board = boards; board != NULL; board = board->next) {
        const bool ours = board == pl_own_postings.board;
        board->owned = ours;
        for (pl_posting *posting = board->postings; posting->offer != 0; posting++)
            if (!ours || (posting->offer & STATE) != TAKEN)
                posting->offer = ours ? posting->offer | SPENT : 0;
    }
    pl_mark_dirty(); /* closes the backlog of such a posting */
}

bool pl_withdraw_slowly(pl_posting *posting)
{
    for (unsigned tries = 0;; pl_back_off(tries++)) {
        uintptr_t word = atomic_load(&posting->offer);
        if ((word & STATE) != PINNED && atomic_compare_exchange_strong(&posting->offer, &word, 0))
            return (word & STATE) != TAKEN;
    }
}

void pl_search_begin(pl_search *search, pl_board *first)
{
    first = first != NULL ? first : atomic_load(&boards);
    *search = (pl_search){.first = first, .board = first};
}

static void next_board(pl_search *search)
{
    pl_board *next = search->board->next != NULL ? search->board->next : atomic_load(&boards);
    search->board = next != search->first ? next : NULL;
    search->posting = NULL;
}

/* A pinned posting counts as open, since whoever has pinned it may be refused. */
static bool is_open(uintptr_t word)
{
    return word != 0 && (word & STATE) <= PINNED;
}

bool pl_board_latest_is_open(void)
{
    const pl_poster *own = &pl_own_postings;
    return own->board != NULL && own->top != own->board->postings &&
           is_open(atomic_load_explicit(&own->top[-1].offer, memory_order_relaxed));
}

bool pl_search_next(pl_search *search)
{
    for (; search->board != NULL; next_board(search)) {
        if (search->board == pl_own_postings.board)
            continue;
        /* What was refused in one frame would be refused again. */
        const pl_frame *refused = search->posting != NULL ? search->frame : NULL;
        pl_posting *posting = search->board->postings;
        if (search->posting != NULL)
            posting = search->posting + 1;
        else
            search->activity += atomic_load_explicit(&posting->serial, memory_order_relaxed);
        /* Sequentially consistent: see pl_post. The other two are only hints until it is pinned. */
        for (uintptr_t word; (word = atomic_load(&posting->offer)) != 0; posting++) {
            search->frame = atomic_load_explicit(&posting->frame, memory_order_relaxed);
            if (is_open(word) && search->frame != refused) {
                search->serial = atomic_load_explicit(&posting->serial, memory_order_relaxed);
                search->posting = posting;
                return true;
            }
        }
    }
    return false;
}

bool pl_search_lasts(pl_search *search)
{
    const pl_posting *posting = search->posting;
    const uintptr_t word = atomic_load_explicit(&posting->offer, memory_order_relaxed);
    const uintptr_t serial = atomic_load_explicit(&posting->serial, memory_order_relaxed);
    if (word == 0 || (serial ^ search->serial) > 1)
        next_board(search); /* whatever lies above it is younger still */
    else if (is_open(word))
        return true;
    search->frame = NULL;
    return false;
}

/* NULL if it is no longer open. */
static pl_offer *pin(pl_posting *posting)
{
    for (unsigned tries = 0;; pl_back_off(tries++)) {
        uintptr_t word = atomic_load_explicit(&posting->offer, memory_order_relaxed);
        if (!is_open(word))
            return NULL;
        /* Acquire: the offer is as its poster, or whoever last pinned it, left it. */
        if ((word & STATE) == OPEN &&
            atomic_compare_exchange_strong_explicit(&posting->offer, &word, word | PINNED,
                                                    memory_order_acquire, memory_order_relaxed))
            return (pl_offer *)word;
    }
}

static bool descends(const pl_frame *frame, const pl_frame *within)
{
    /* A job that was nested on purpose has a budget of its own, where the waiter has no place. */
    for (const pl_budget *budget = frame->budget; frame != NULL && frame->budget == budget;
         frame = frame->parent)
        if (frame == within)
            return true;
    return false;
}

bool pl_search_take(pl_search *search, const pl_frame *within, pl_grant *grant)
{
    static const uintptr_t states[] = {
        [PL_REFUSED] = OPEN, [PL_SHARED] = OPEN, [PL_TAKEN] = TAKEN, [PL_SPENT] = SPENT};
    pl_posting *posting = search->posting;
    search->frame = NULL;
    pl_offer *offer = pin(posting);
    if (offer == NULL)
        return false;
    const pl_frame *frame = atomic_load_explicit(&posting->frame, memory_order_relaxed);
    const pl_verdict verdict = within == NULL || descends(frame, within)
                                   ? offer->take(offer, frame, within == NULL, grant)
                                   : PL_REFUSED;
    if (verdict == PL_REFUSED)
        search->frame = frame;
    if (verdict == PL_SHARED)
        pl_posting_prove(posting);
    /* Release: see pl_withdraw. */
    atomic_store_explicit(&posting->offer, (uintptr_t)offer | states[verdict],
                          memory_order_release);
    return verdict == PL_SHARED || verdict == PL_TAKEN;
}

bool pl_board_has_offers(const void *except)
{
    /* Sequentially consistent: see pl_post. */
    for (pl_board *board = atomic_load(&boards); board != NULL; board = board->next) {
        const pl_posting *posting = board->postings;
        for (uintptr_t word; (word = atomic_load(&posting->offer)) != 0; posting++)
            if (is_open(word) && (word & ~(uintptr_t)STATE) != (uintptr_t)except)
                return true;
    }
    return false;
}
