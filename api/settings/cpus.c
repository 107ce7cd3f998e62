/* How many CPUs this process may use. */
#include "settings/assignment.h"

#include "common/cpus.h"
#include "common/size.h"

#include <limits.h>
#include <stdlib.h>

/* The quota and the allocation, which cost files to learn; 0 until then. */
static atomic_uint granted;

static unsigned slurm_cpus(void)
{
    static const char *const names[] = {"SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"};
    static const plait_setting count = {.type = PLAIT_SETTING_INTEGER, .accepts = "1..1000000"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *text = secure_getenv(names[i]);
        plait_value value;
        if (text != NULL && pl_value_parse(&count, text, &value))
            return (unsigned)value.integer;
    }
    return UINT_MAX;
}

unsigned plait_cpus(void)
{
    const unsigned allowed = pl_affinity_count();
    if (allowed == 1)
        return 1;
    unsigned limit = atomic_load_explicit(&granted, memory_order_relaxed);
    if (limit == 0) {
        limit = (unsigned)pl_min(pl_cgroup_cpus(""), slurm_cpus());
        atomic_store_explicit(&granted, limit, memory_order_relaxed);
    }
    return (unsigned)pl_min(allowed, limit);
}

void pl_cpus_forget(void)
{
    atomic_store(&granted, 0);
}
