/* How many CPUs this process may use. */
#include "settings/assignment.h"

#include "common/cpus.h"
#include "common/size.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The quota and the allocation, which cost files to learn; 0 until then. */
static atomic_uint granted;

/* These give 0 where the scheduler says nothing that can be used. */

static unsigned count_of(const char *text)
{
    static const plait_setting count = {.type = PLAIT_SETTING_INTEGER, .accepts = "1..1000000"};
    plait_value value;
    return text != NULL && pl_value_parse(&count, text, &value) ? (unsigned)value.integer : 0;
}

static bool is_same_host(const char *a, const char *b)
{
    return pl_span_is((pl_span){a, a + strcspn(a, ".")}, (pl_span){b, b + strcspn(b, ".")});
}

/* Reads hosts and their counts, and closes the list. A host may be listed twice. If
 * this one goes by another name there, it has no more than the largest count. */
static unsigned share_of_this_host(FILE *list, bool one_a_line)
{
    if (list == NULL)
        return 0;
    char self[256] = "";
    char host[256];
    char count[16];
    unsigned ours = 0;
    unsigned largest = 0;
    (void)gethostname(self, sizeof self - 1);
    while (fscanf(list, one_a_line ? "%255s %15s%*[^\n]" : "%255s %15s", host, count) == 2) {
        ours += is_same_host(host, self) ? count_of(count) : 0;
        largest = (unsigned)pl_max(largest, count_of(count));
    }
    fclose(list);
    return ours != 0 ? ours : largest;
}

static unsigned share_in_text(const char *text)
{
    return share_of_this_host(fmemopen((char *)text, strlen(text), "r"), false);
}

static unsigned share_in_file(const char *path)
{
    return share_of_this_host(fopen(path, "re"), true);
}

/* The first that answers counts. The totals of a job over all its hosts come last, as a bound. */
static unsigned scheduler_cpus(void)
{
    static const struct {
        const char *name;
        const char *only_with; /* for a name that others use too */
        unsigned (*read)(const char *value);
    } sources[] = {{"SLURM_CPUS_PER_TASK", NULL, count_of},
                   {"SLURM_CPUS_ON_NODE", NULL, count_of},
                   {"PBS_NUM_PPN", NULL, count_of},
                   {"NCPUS", "PBS_JOBID", count_of},
                   {"PE_HOSTFILE", "JOB_ID", share_in_file},
                   {"LSB_MCPU_HOSTS", NULL, share_in_text},
                   {"PBS_NP", NULL, count_of},
                   {"NSLOTS", "JOB_ID", count_of},
                   {"LSB_DJOB_NUMPROC", NULL, count_of}};
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        const char *value = secure_getenv(sources[i].name);
        if (value == NULL ||
            (sources[i].only_with != NULL && secure_getenv(sources[i].only_with) == NULL))
            continue;
        const unsigned count = sources[i].read(value);
        if (count != 0)
            return count;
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
        limit = (unsigned)pl_min(pl_cgroup_cpus(""), scheduler_cpus());
        atomic_store_explicit(&granted, limit, memory_order_relaxed);
    }
    return (unsigned)pl_min(allowed, limit);
}

void pl_cpus_forget(void)
{
    atomic_store(&granted, 0);
}
