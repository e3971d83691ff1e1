/* The commands. Results go to stdout, progress to stderr, and main prints the error. */
#pragma once

#include "cli/arguments.h"

jitgemm_status jg_command_tune(const jg_arguments *arguments, jg_error *error);
jitgemm_status jg_command_run(const jg_arguments *arguments, jg_error *error);
