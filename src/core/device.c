#include "core/device.h"

#include "core/base.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Datasheet figures. A GPU that is not listed borrows the rates of the first of its architecture, or of the last. */
static const struct known_device {
    const char *alias, *name;
    int sm, sm_count, shared_kib_per_sm, l2_mib;
    double tflops, f32_tflops, f64_tflops, memory_gb_per_s;
} known[] = {
    {"h100", "NVIDIA H100 80GB HBM3", 90, 132, 228, 50, 989, 67, 67, 3350},
    {"h200", "NVIDIA H200", 90, 132, 228, 60, 989, 67, 67, 4800},
    {"a100", "NVIDIA A100-SXM4-80GB", 80, 108, 164, 40, 312, 19.5, 19.5, 2039},
    {"l40s", "NVIDIA L40S", 89, 142, 100, 96, 362, 91.6, 1.4, 864},
};

static const struct known_device *most_alike(const jg_device *device) {
    for (int index = 0; index < JG_COUNT(known); ++index)
        if (strcmp(known[index].name, device->name) == 0) return &known[index];
    for (int index = 0; index < JG_COUNT(known); ++index)
        if (known[index].sm == device->sm) return &known[index];
    return &known[JG_COUNT(known) - 1];
}

void jg_device_complete(jg_device *device) {
    /* wgmma exists only in the architecture-specific target. */
    snprintf(device->arch, sizeof device->arch, "sm_%d%s", device->sm, device->sm == 90 ? "a" : "");

    const struct known_device *alike = most_alike(device);
    device->sm_flops_per_us = alike->tflops * 1e6 / alike->sm_count;
    device->f32_share = alike->f32_tflops / alike->tflops;
    device->f64_share = alike->f64_tflops / alike->tflops;
    device->memory_bytes_per_us = alike->memory_gb_per_s * 1e3;

    /* A cluster lives in one group of SMs. Groups are made of pairs, so larger clusters strand about a tenth. */
    for (int blocks = 1; blocks <= JG_MAX_CLUSTER_BLOCKS; ++blocks) {
        const int usable_sms = blocks <= 2 ? device->sm_count : device->sm_count - device->sm_count / 11;
        device->resident_clusters[blocks] = (int)jg_max(1, usable_sms / blocks);
    }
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

bool jg_device_of_stored(const char *name, const char *arch, jg_device *device) {
    bool found = false;
    for (const struct known_device *entry = known; entry < known + JG_COUNT(known); ++entry) {
        const jg_device candidate = device_of(entry);
        if (strcmp(candidate.arch, arch) != 0) continue;
        if (!found || strcmp(candidate.name, name) == 0) *device = candidate;
        found = true;
    }
    return found;
}

jitgemm_status jg_device_named(const char *name, jg_device *device, jg_error *error) {
    for (const struct known_device *entry = known; entry < known + JG_COUNT(known); ++entry) {
        if (strcasecmp(name, entry->alias) != 0) continue;
        *device = device_of(entry);
        return JITGEMM_OK;
    }
    return JG_INVALID(error, "unknown device '%s': use h100, h200, a100 or l40s", name);
}
