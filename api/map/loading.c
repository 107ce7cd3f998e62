#include "map/loading.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <unwind.h>

#define SETS 256U
#define WAYS 4U

static _Unwind_Reason_Code look_for_linker(struct _Unwind_Context *context, void *found)
{
    const uintptr_t start = _Unwind_GetRegionStart(context);
    if (start != (uintptr_t)dlopen && start != (uintptr_t)dlclose)
        return _URC_NO_REASON;
    *(bool *)found = true;
    return _URC_END_OF_STACK;
}

bool pl_is_in_linker(void)
{
    bool found = false;
    _Unwind_Backtrace(look_for_linker, &found);
    return found;
}

/* Only the stack tells, and walking it takes microseconds. So a function that has been used outside
 * the linker is trusted from then on: what its items need has been loaded. */
bool pl_is_loading(uintptr_t function)
{
    static _Atomic uintptr_t trusted[SETS][WAYS];
    _Atomic uintptr_t *set = trusted[(uint32_t)function * UINT32_C(0x9e3779b9) >> 24];
    for (unsigned way = 0; way < WAYS; way++)
        if (atomic_load_explicit(&set[way], memory_order_relaxed) == function)
            return false;
    const bool found = pl_is_in_linker();
    for (unsigned way = 0; !found && way < WAYS; way++)
        function = atomic_exchange_explicit(&set[way], function, memory_order_relaxed);
    return found;
}
