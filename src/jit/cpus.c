#include "jit/cpus.h"

#include "core/base.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The first two numbers of a file. Those that it lacks, as in "max 100000", are 0. */
static void read_numbers(const char *folder, const char *name, int64_t numbers[2]) {
    char path[PATH_MAX], text[64] = "", *rest;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file && !fgets(text, sizeof text, file)) text[0] = '\0';
    if (file) fclose(file);
    numbers[0] = strtoll(text, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

static int64_t quota_of(const char *folder) {
    int64_t quota[2], period[2];
    read_numbers(folder, "cpu.max", quota);
    if (quota[0] > 0 && quota[1] > 0) return jg_divide_up(quota[0], quota[1]);
    read_numbers(folder, "cpu.cfs_quota_us", quota);
    read_numbers(folder, "cpu.cfs_period_us", period);
    return quota[0] > 0 && period[0] > 0 ? jg_divide_up(quota[0], period[0]) : INT_MAX;
}

int jg_cpus_quota(const char *membership, const char *root) {
    int64_t least = INT_MAX;
    FILE *file = fopen(membership, "re");
    for (char line[PATH_MAX]; file && fgets(line, sizeof line, file);) {
        /* "4:cpu,cpuacct:/a/b" names a folder of controllers, and "0::/a/b" needs none. */
        char *rest = line, folder[PATH_MAX];
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (!rest || (*controllers && !strstr(controllers, "cpu"))) continue;
        snprintf(folder, sizeof folder, "%s/%s%s", root, controllers, strsep(&rest, "\n"));
        for (; strlen(folder) > strlen(root); *strrchr(folder, '/') = '\0') least = jg_min(least, quota_of(folder));
    }
    if (file) fclose(file);
    return (int)least;
}

int jg_cpus_usable(void) {
    cpu_set_t cpus;
    /* This fails only on machines with more CPUs than the set holds. */
    const int allowed = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
    return (int)jg_min(allowed, jg_cpus_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
}
