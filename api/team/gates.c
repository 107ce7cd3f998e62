/* Where gates come from. Each thread keeps those that it has used, one for each depth of nesting.
 */
#include "team/gate.h"

#include "base/error.h"
#include "base/global.h"
#include "common/memory.h"

#include <stdlib.h>
#include <string.h>

#define PAGE_GATES 16U

/* Written under PL_GLOBAL_GATES. */
static pl_gate *_Atomic pages[PL_GATE_NUMBERS / PAGE_GATES];
static uint32_t gate_count;
static pl_gate *spare;

PL_THREAD_LOCAL pl_gate *pl_own_gates;

static void thread_ends(void)
{
    pl_global_lock(PL_GLOBAL_GATES);
    while (pl_own_gates != NULL) {
        pl_gate *gate = pl_own_gates;
        pl_own_gates = gate->next;
        /* The kept map names this thread by an address, which a later thread may get. */
        free(gate->plain);
        gate->plain = NULL;
        gate->next = spare;
        spare = gate;
    }
    pl_global_unlock(PL_GLOBAL_GATES);
}

static void add_page(void)
{
    pl_gate *page =
        gate_count < PL_GATE_NUMBERS ? pl_malloc_aligned(PAGE_GATES * sizeof *page) : NULL;
    if (page == NULL)
        return;
    memset(page, 0, PAGE_GATES * sizeof *page);
    for (uint32_t i = 0; i < PAGE_GATES; i++) {
        page[i].number = gate_count + i;
        page[i].next = spare;
        spare = &page[i];
    }
    atomic_store(&pages[gate_count / PAGE_GATES], page);
    gate_count += PAGE_GATES;
}

pl_gate *pl_gate_take_spare(pl_job *job)
{
    pl_at_thread_exit(PL_EXIT_MAP, thread_ends);
    pl_pool_enrol();
    pl_global_lock(PL_GLOBAL_GATES);
    if (spare == NULL)
        add_page();
    pl_gate *gate = spare;
    if (gate != NULL)
        spare = gate->next;
    pl_global_unlock(PL_GLOBAL_GATES);
    if (gate != NULL)
        gate->stamp = 0;
    else if (job != NULL)
        pl_job_check(job, pl_fail_memory());
    return gate;
}

pl_gate *pl_gate_of(plait_work work)
{
    const uint64_t number = work % PL_GATE_NUMBERS;
    pl_gate *page = atomic_load_explicit(&pages[number / PAGE_GATES], memory_order_acquire);
    return page != NULL ? &page[number % PAGE_GATES] : NULL;
}

/* A late thread may still write to the old ones. */
bool pl_gate_add_permits(pl_gate *gate, unsigned count)
{
    pl_permits *old = atomic_load_explicit(&gate->permits, memory_order_relaxed);
    count = (unsigned)pl_max(count, old != NULL ? 2 * (size_t)old->count : 0);
    const size_t size = sizeof *old + count * sizeof(pl_permit);
    pl_permits *permits = pl_malloc_aligned(size);
    if (permits == NULL)
        return false;
    memset(permits, 0, size);
    permits->outgrown = old;
    permits->count = count;
    atomic_store_explicit(&gate->permits, permits, memory_order_release);
    return true;
}
