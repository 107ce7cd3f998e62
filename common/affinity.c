#include "common/cpus.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

void pl_affinity_save(pl_affinity *saved)
{
    saved->known = sched_getaffinity(0, sizeof saved->mask, (cpu_set_t *)saved->mask) == 0;
}

void pl_affinity_restore(const pl_affinity *saved)
{
    pl_affinity now;
    pl_affinity_save(&now);
    if (saved->known && now.known && memcmp(now.mask, saved->mask, sizeof now.mask) != 0)
        sched_setaffinity(0, sizeof saved->mask, (const cpu_set_t *)saved->mask);
}

unsigned pl_affinity_count(void)
{
    pl_affinity now;
    pl_affinity_save(&now);
    const long count = now.known ? CPU_COUNT_S(sizeof now.mask, (cpu_set_t *)now.mask)
                                 : sysconf(_SC_NPROCESSORS_ONLN);
    return count > 1 ? (unsigned)count : 1;
}

void pl_leave_cpu(void)
{
    pl_affinity allowed;
    pl_affinity_save(&allowed);
    const int here = sched_getcpu();
    if (!allowed.known || here < 0)
        return;
    pl_affinity elsewhere = allowed;
    CPU_CLR_S((size_t)here, sizeof elsewhere.mask, (cpu_set_t *)elsewhere.mask);
    if (sched_setaffinity(0, sizeof elsewhere.mask, (const cpu_set_t *)elsewhere.mask) == 0)
        pl_affinity_restore(&allowed);
}
