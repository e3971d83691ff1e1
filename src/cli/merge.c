/* jitgemm merge */
#include "cli/commands.h"
#include "cli/stored.h"

#include <inttypes.h>

static jitgemm_status check_source(const jg_arguments *arguments, const char *path, jg_error *error) {
    jg_catalog *source;
    jitgemm_status status = jg_stored_open(arguments, path, JG_CATALOG_SNAPSHOT, &source, error);
    if (status == JITGEMM_OK) status = jg_catalog_check_file(source, error);
    status = jg_catalog_close(source, status, error);
    return status == JITGEMM_UNSUPPORTED ? JITGEMM_INVALID_ARGUMENT : status;
}

static void print_merged(const jg_merged *merged, const jg_catalog *source, const jg_catalog *target) {
    const char *path = jg_catalog_path(source);
    const int64_t *choices = merged->choices;
    JG_PRINT_LINE(stderr, "%" PRId64 " of %" PRId64 " choices taken from %s into %s", choices[JG_TAKEN],
                  choices[JG_TAKEN] + choices[JG_OUTRANKED] + choices[JG_BLOCKED], path, jg_catalog_path(target));
    if (merged->unusable_choices)
        JG_PRINT_LINE(stderr, "jitgemm: warning: %s: leaving out %" PRId64 " choice%s that this version cannot use",
                      path, JG_COUNTED(merged->unusable_choices));
    if (merged->damaged_cubins)
        JG_PRINT_LINE(stderr, "jitgemm: warning: %s: leaving out %" PRId64 " damaged cubin%s", path,
                      JG_COUNTED(merged->damaged_cubins));
    jg_stored_warn_if_exposed(source, "its cubins are left out; \"jitgemm export | jitgemm import -\" compiles them");
}

/* The target may be among the sources, as it is in *.db. */
static jitgemm_status merge_source(jg_catalog *target, jg_catalog *source, int64_t *blocked, jg_error *error) {
    if (jg_path_is_same(jg_catalog_path(target), jg_catalog_path(source))) return JITGEMM_OK;
    jg_merged merged;
    const jitgemm_status status = jg_catalog_merge(target, source, &merged, error);
    JG_TRY(jg_stored_commit(target, error));
    JG_TRY(status);
    print_merged(&merged, source, target);
    *blocked += merged.choices[JG_BLOCKED];
    return JITGEMM_OK;
}

static jitgemm_status merge_sources(const jg_arguments *arguments, jg_catalog *target, jg_error *error) {
    int64_t blocked = 0;
    jg_stored_warn_if_exposed(target, "its cubins will not be used");
    for (int index = 0; index < arguments->operand_count; ++index) {
        jg_catalog *source;
        JG_TRY(jg_stored_open(arguments, arguments->operands[index], JG_CATALOG_READ, &source, error));
        JG_TRY(jg_catalog_close(source, merge_source(target, source, &blocked, error), error));
    }
    return jg_stored_fail_if_blocked(blocked, error);
}

jitgemm_status jg_command_merge(const jg_arguments *arguments, jg_error *error) {
    if (!arguments->operand_count) return JG_INVALID(error, "no databases: give those to merge into that of --db");
    for (int index = 0; index < arguments->operand_count; ++index)
        JG_TRY(check_source(arguments, arguments->operands[index], error));
    jg_catalog *target;
    jitgemm_status status = jg_stored_open_file(arguments, &target, error);
    if (status == JITGEMM_OK) status = merge_sources(arguments, target, error);
    return jg_catalog_close(target, status, error);
}
