/* The count of workers, from made-up cgroup trees, the affinity and Slurm's variables. */
#include "support/settings.h"

#include "common/cpus.h"
#include "settings/scope.h"

#include <limits.h>
#include <sched.h>

TestSuite(cpus, .timeout = 120);

#define OTHER_MOUNT "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
#define V2_MOUNT "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"

static void describe(const char *membership, const char *mounts, const char *group)
{
    write_file(format("%s/cgroup.procs", group), "");
    write_file("proc/self/cgroup", membership);
    write_file("proc/self/mountinfo", format(OTHER_MOUNT "%s", mounts));
}

Test(cpus, a_quota_is_rounded_up_and_nonsense_is_no_limit)
{
    static const struct {
        const char *text;
        unsigned cpus;
    } cases[] = {{"200000 100000\n", 2}, {"50000 100000\n", 1},
                 {"150000 100000\n", 2}, {"max 100000\n", UINT_MAX},
                 {"", UINT_MAX},         {"100000 0\n", UINT_MAX},
                 {"100000\n", UINT_MAX}, {"9223372036854775807 1\n", UINT_MAX}};
    cr_assert_eq(pl_cgroup_cpus(scratch()), UINT_MAX);
    describe("0::/\n", V2_MOUNT, "sys/fs/cgroup");
    for (size_t i = 0; i < COUNT(cases); i++) {
        write_file("sys/fs/cgroup/cpu.max", cases[i].text);
        cr_assert_eq(pl_cgroup_cpus(scratch()), cases[i].cpus, "%s", cases[i].text);
    }
}

Test(cpus, the_tightest_ancestor_decides)
{
    describe("0::/a/b:c/d\n", V2_MOUNT, "sys/fs/cgroup/a/b:c/d");
    write_file("sys/fs/cpu.max", "100000 100000\n");
    write_file("sys/fs/cgroup/other/cpu.max", "100000 100000\n");
    write_file("sys/fs/cgroup/a/b:c/d/cpu.max", "800000 100000\n");
    cr_assert_eq(pl_cgroup_cpus(scratch()), 8);
    write_file("sys/fs/cgroup/a/b:c/cpu.max", "max 100000\n");
    write_file("sys/fs/cgroup/a/cpu.max", "300000 100000\n");
    cr_assert_eq(pl_cgroup_cpus(scratch()), 3);
}

Test(cpus, version_1_is_found_among_other_controllers_and_beside_version_2)
{
    describe("5:cpuset:/wrong\n4:cpu,cpuacct:/job/step\n0::/\n",
             V2_MOUNT "31 22 0:27 / /set rw - cgroup cgroup rw,cpuset\n"
                      "32 22 0:28 / /my\\040cpu rw - cgroup cgroup rw,cpu,cpuacct\n",
             "my cpu/job/step");
    write_file("sys/fs/cgroup/cpu.max", "100000 100000\n");
    write_file("set/job/step/cgroup.procs", "");
    write_file("my cpu/job/step/cpu.cfs_quota_us", "-1\n");
    write_file("my cpu/job/step/cpu.cfs_period_us", "100000\n");
    cr_assert_eq(pl_cgroup_cpus(scratch()), UINT_MAX);
    write_file("my cpu/job/cpu.cfs_quota_us", "125000\n");
    write_file("my cpu/job/cpu.cfs_period_us", "50000\n");
    cr_assert_eq(pl_cgroup_cpus(scratch()), 3);
}

Test(cpus, a_container_may_have_only_its_own_part_mounted)
{
    describe("0::/docker/abc/inner\n",
             "30 22 0:26 /docker/ab /near rw - cgroup2 none rw\n"
             "31 22 0:26 /docker/abc /cg rw - cgroup2 none rw\n",
             "cg/inner");
    write_file("nearc/inner/cgroup.procs", "");
    write_file("nearc/inner/cpu.max", "100000 100000\n");
    write_file("cg/inner/cpu.max", "max 100000\n");
    write_file("cg/cpu.max", "400000 100000\n");
    cr_assert_eq(pl_cgroup_cpus(scratch()), 4);
}

Test(cpus, slurm_and_the_affinity_only_lower_the_count)
{
    const unsigned all = plait_cpus();
    use_variable("SLURM_CPUS_ON_NODE", "1");
    cr_assert_eq(plait_cpus(), 1);
    use_variable("SLURM_CPUS_PER_TASK", "4(x2)");
    cr_assert_eq(plait_cpus(), 1);
    use_variable("SLURM_CPUS_PER_TASK", "100000");
    cr_assert_eq(plait_cpus(), all);

    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
    cr_assert_eq(plait_cpus(), 1);
}

Test(cpus, workers_may_be_relative_to_what_is_there)
{
    static const struct {
        const char *text;
        unsigned of_ten;
    } cases[] = {{"auto", 10}, {"-1", 10},   {"-2", 9}, {"-99", 1}, {"50%", 5},       {"12.5%", 1},
                 {"1%", 1},    {"200%", 20}, {"3", 3},  {"64", 64}, {"999999%", 4096}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        test_push("workers=%s", cases[i].text);
        cr_assert_eq(pl_scope_workers(pl_scope_current(), 10), cases[i].of_ten, "%s",
                     cases[i].text);
        plait_pop();
    }
}

Test(cpus, other_schedulers_give_the_share_of_this_host)
{
    const unsigned all = plait_cpus();
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    write_file("hosts", format("other 900 q@other UNDEFINED\n%s.example 1 q@here 0,0\n", host));
    use_variable("NCPUS", "1");
    use_variable("NSLOTS", "1");
    cr_assert_eq(plait_cpus(), all, "these names mean nothing outside a job");

    const char *const grants[][4] = {
        {"PBS_JOBID", "7", "NCPUS", "1"},
        {"PBS_NP", "901", "PBS_NUM_PPN", "1"},
        {"JOB_ID", "7", "NSLOTS", "1"},
        {"JOB_ID", "7", "PE_HOSTFILE", scratch_path("hosts")},
        {"LSB_MCPU_HOSTS", "", "LSB_DJOB_NUMPROC", "1"},
        {"LSB_DJOB_NUMPROC", "901", "LSB_MCPU_HOSTS", format("other 900 %s 1 ", host)},
        {"LSB_DJOB_NUMPROC", "2", "LSB_MCPU_HOSTS", "one 1 other 1"}};
    unsetenv("NCPUS");
    unsetenv("NSLOTS");
    for (size_t i = 0; i < sizeof grants / sizeof *grants; i++) {
        use_variable(grants[i][0], grants[i][1]);
        use_variable(grants[i][2], grants[i][3]);
        cr_assert_eq(plait_cpus(), 1, "%s", grants[i][2]);
        unsetenv(grants[i][0]);
        unsetenv(grants[i][2]);
    }
}
