#include "core/device.h"

#include "core/base.h"
#include "core/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SM = 129 }; /* past which an architecture's limits cannot be guessed */

/* Datasheet figures; the first rate is dense 16-bit with f32 sums. The first GPU of each architecture stands for those
 * that are not listed. */
static const struct known_device {
    const char *alias, *name;
    int sm, sm_count, shared_kib_per_sm, l2_mib;
    double tflops, f32_tflops, f64_tflops, memory_gb_per_s;
} known[] = {
    {"h100", "NVIDIA H100 80GB HBM3", 90, 132, 228, 50, 989, 67, 67, 3350},
    {"h200", "NVIDIA H200", 90, 132, 228, 60, 989, 67, 67, 4800},
    {"a100", "NVIDIA A100-SXM4-80GB", 80, 108, 164, 40, 312, 19.5, 19.5, 2039},
    {"a10", "NVIDIA A10", 86, 72, 100, 6, 125, 31.2, 0.49, 600},
    {"a6000", "NVIDIA RTX A6000", 86, 84, 100, 6, 155, 38.7, 0.6, 768},
    {"rtx3090", "NVIDIA GeForce RTX 3090", 86, 82, 100, 6, 71, 35.6, 0.56, 936},
    {"orin", "Orin", 87, 16, 164, 4, 43, 5.3, 0.08, 205},
    {"l40s", "NVIDIA L40S", 89, 142, 100, 96, 362, 91.6, 1.4, 864},
    {"l4", "NVIDIA L4", 89, 58, 100, 48, 121, 30.3, 0.47, 300},
    {"rtx4090", "NVIDIA GeForce RTX 4090", 89, 128, 100, 72, 165, 82.6, 1.3, 1008},
    {"b200", "NVIDIA B200", 100, 148, 228, 126, 2250, 75, 37, 7700},
    {"rtx5090", "NVIDIA GeForce RTX 5090", 120, 170, 100, 96, 210, 105, 1.6, 1792},
    {"rtxpro6000", "NVIDIA RTX PRO 6000 Blackwell Workstation Edition", 120, 188, 100, 128, 504, 125, 2, 1792},
};

/* The GPU of this name, else the first of the latest architecture up to `sm`. */
static const struct known_device *most_alike(const char *name, int sm) {
    const struct known_device *alike = NULL;
    for (const struct known_device *entry = known; entry < known + JG_COUNT(known); ++entry) {
        if (entry->sm == sm && strcmp(entry->name, name) == 0) return entry;
        if (entry->sm <= jg_max(sm, JG_OLDEST_SM) && (!alike || entry->sm > alike->sm)) alike = entry;
    }
    return alike;
}

/* A cluster lives in one group of SMs. Groups are made of pairs, so larger clusters strand about a tenth. */
static void estimate_resident_clusters(jg_device *device) {
    for (int blocks = 1; blocks <= JG_MAX_CLUSTER_BLOCKS; ++blocks) {
        const int usable_sms = blocks <= 2 ? device->sm_count : device->sm_count - device->sm_count / 11;
        device->resident_clusters[blocks] = (int)jg_max(1, usable_sms / blocks);
    }
}

/* Two models of Hopper have about 1 TFLOP/s of f64, which no attribute is known to tell. */
static bool has_capped_f64(const char *name) {
    return strstr(name, " H800") || (strstr(name, " H20") && !strstr(name, " H200"));
}

void jg_device_complete(jg_device *device) {
    /* wgmma exists only in the architecture-specific target. */
    snprintf(device->arch, sizeof device->arch, "sm_%d%s", device->sm, device->sm == 90 ? "a" : "");

    const struct known_device *alike = most_alike(device->name, device->sm);
    device->sm_flops_per_us = alike->tflops * 1e6 / alike->sm_count;
    device->f32_share = alike->f32_tflops / alike->tflops;
    device->f64_share = (has_capped_f64(device->name) ? 1 : alike->f64_tflops) / alike->tflops;
    device->memory_bytes_per_us = alike->memory_gb_per_s * 1e3;
    estimate_resident_clusters(device);
}

void jg_device_partition(jg_device *device, int sm_count) {
    if (sm_count <= 0 || sm_count >= device->sm_count) return;
    const jg_device whole = *device;
    snprintf(device->name, sizeof device->name, "%.80s (%d SMs)", whole.name, sm_count);
    device->sm_count = sm_count;
    estimate_resident_clusters(device);
}

static jg_device device_of(const struct known_device *entry) {
    jg_device device = {
        .sm = entry->sm,
        .sm_count = entry->sm_count,
        .shared_bytes_per_sm = entry->shared_kib_per_sm * 1024,
        .shared_bytes_per_block = (entry->shared_kib_per_sm - 1) * 1024,
        .l2_bytes = entry->l2_mib * JG_MIB,
    };
    snprintf(device.name, sizeof device.name, "%s", entry->name);
    jg_device_complete(&device);
    return device;
}

long jg_arch_sm(const char *arch) {
    return strncmp(arch, "sm_", 3) == 0 ? strtol(arch + 3, NULL, 10) : 0;
}

bool jg_device_of_stored(const char *name, const char *arch, jg_device *device) {
    const long sm = jg_arch_sm(arch);
    if (sm < JG_OLDEST_SM || sm > MAX_SM) return false;
    struct known_device alike = *most_alike(name, (int)sm);
    alike.sm = (int)sm;
    *device = device_of(&alike);
    return strcmp(device->arch, arch) == 0;
}

jitgemm_status jg_device_named(const char *name, jg_device *device, jg_error *error) {
    char aliases[256] = "";
    for (const struct known_device *entry = known; entry < known + JG_COUNT(known); ++entry) {
        if (jg_is_word(name, entry->alias)) {
            *device = device_of(entry);
            return JITGEMM_OK;
        }
        const size_t length = strlen(aliases);
        const char *separator = entry == known ? "" : entry + 1 == known + JG_COUNT(known) ? " or " : ", ";
        snprintf(aliases + length, sizeof aliases - length, "%s%s", separator, entry->alias);
    }
    return JG_INVALID(error, "unknown device '%s': use %s", name, aliases);
}
