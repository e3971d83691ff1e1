/* Lines in which other programs have recorded their calls. */
#pragma once

#include "shapes/call.h"
#include "shapes/list.h"
#include "shapes/records.h"

enum { JG_IMPORT_MAX_OBSTACLES = 32 };

/* Start from zero, with the first three fields set. */
typedef struct jg_import {
    jg_records *records;
    jg_shapes *shapes;
    bool is_reproducible;

    unsigned seen_importers, importers_with_calls; /* a bit for each */
    int tally_count;
    struct jg_tally {
        jg_call call;
        int64_t count, first_line_number;
    } tallies[JG_IMPORT_MAX_OBSTACLES + 1]; /* of skipped calls; the last is for all further obstacles */
} jg_import;

/* Appends the calls of the current line, if it is in an importer's format. The line is then overwritten. */
jitgemm_status jg_import_try_line(jg_import *import, bool *is_known, jg_error *error);

/* Warns of the calls that have no key, and of a format that had no call. That is a failure if the file has nothing
 * else. */
jitgemm_status jg_import_finish(jg_import *import, bool has_table, jg_error *error);
