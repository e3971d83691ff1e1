/* Compile threads follow the affinity and the quota. */
#include "jit/cpus.h"
#include "scratch/scratch.h"

#include <criterion/criterion.h>

#include <limits.h>
#include <sched.h>
#include <sys/stat.h>

TestSuite(cpus, .init = scratch_create, .fini = scratch_remove);

static int quota_for(const char *membership) {
    return jg_cpus_quota(scratch_write_text("cgroup", membership), scratch_path(""));
}

Test(cpus, the_affinity_counts) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
    cr_expect_eq(jg_cpus_usable(), 1);
}

Test(cpus, the_least_quota_above_the_process_counts) {
    cr_assert(mkdir(scratch_path("pod"), 0700) == 0 && mkdir(scratch_path("pod/job"), 0700) == 0);
    scratch_write_text("pod/job/cpu.max", "max 100000\n");
    cr_expect_eq(quota_for("0::/pod/job\n"), INT_MAX);
    scratch_write_text("cpu.max", "800000 100000\n");
    cr_expect_eq(quota_for("0::/\n"), 8);
    scratch_write_text("pod/cpu.max", "250000 100000\n");
    cr_expect_eq(quota_for("0::/pod/job\n"), 3);
}

Test(cpus, the_first_version_counts_too_where_a_container_sees_only_its_own_group) {
    cr_assert_eq(mkdir(scratch_path("cpu,cpuacct"), 0700), 0);
    scratch_write_text("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    scratch_write_text("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    cr_expect_eq(quota_for("5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n"), INT_MAX);
    scratch_write_text("cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
    cr_expect_eq(quota_for("5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n"), 2);
}
