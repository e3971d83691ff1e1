/* The commands. Results go to stdout, progress to stderr, and main prints the error. */
#pragma once

#include "cli/arguments.h"

jitgemm_status jg_command_tune(const jg_arguments *arguments, jg_error *error);
jitgemm_status jg_command_run(const jg_arguments *arguments, jg_error *error);
jitgemm_status jg_command_explain(const jg_arguments *arguments, jg_error *error);
jitgemm_status jg_command_export(const jg_arguments *arguments, jg_error *error);
jitgemm_status jg_command_import(const jg_arguments *arguments, jg_error *error);
jitgemm_status jg_command_merge(const jg_arguments *arguments, jg_error *error);
jitgemm_status jg_command_pin(const jg_arguments *arguments, jg_error *error);
jitgemm_status jg_command_forget(const jg_arguments *arguments, jg_error *error);
jitgemm_status jg_command_prune(const jg_arguments *arguments, jg_error *error);
jitgemm_status jg_command_check(const jg_arguments *arguments, jg_error *error);
jitgemm_status jg_command_doctor(const jg_arguments *arguments, jg_error *error);

/* On stderr. */
void jg_command_print_error(const jg_error *error);

/* What a time is shown with: operations a microsecond, times 1e-6, are in this unit. */
static inline const char *jg_command_speed_unit(const jg_key *key) {
    return jg_type_is_integer(key->formats[JG_A].type) ? "TOP/s" : "TFLOP/s";
}
