/* How many threads are worth running. */
#pragma once

/* The CPUs of this thread's affinity, or fewer under a control group's quota. */
int jg_cpus_usable(void);

/* The least quota, in whole CPUs rounded up, of the groups that the file `membership` lists and of those above them,
 * in a hierarchy of either version at `root`. INT_MAX if there is none. */
int jg_cpus_quota(const char *membership, const char *root);
