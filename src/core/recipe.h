/* What a kernel is compiled from, and what comes out. */
#pragma once

#include "core/base.h"

/* A source file and its defines, as in "hopper.cu TILE_M=128 TILE_N=256". Names come from this library's own tables
 * and values are numbers, so no stored or typed text reaches the compiler. The kernel of NAME.cu is jitgemm_NAME. */
typedef struct jg_recipe {
    char text[1664];
} jg_recipe;

/* `name` is the source file's, without ".cu". */
jg_recipe jg_recipe_start(const char *name);

/* Adds a define, with `name` in upper case. */
void jg_recipe_define(jg_recipe *recipe, const char *name, int value);

/* Likewise for numbers with commas between them. */
void jg_recipe_define_list(jg_recipe *recipe, const char *name, const uint64_t *values, int count);

typedef struct jg_entry_name {
    char text[48];
} jg_entry_name;
jg_entry_name jg_recipe_entry(const jg_recipe *recipe);

/* All that identifies a cubin, whichever compiler built it. */
typedef struct jg_cubin_id {
    jg_recipe recipe;
    char arch[12];
    char source_hash[33]; /* hexadecimal; of the source file and all that it includes */
} jg_cubin_id;

/* A few spilled registers land outside the main loop, and cost nothing that can be measured. */
enum { JG_TOLERATED_SPILL_BYTES = 96 };

typedef struct jg_cubin {
    jg_cubin_id id;
    void *image; /* from malloc */
    size_t image_bytes;
    char compiler[24]; /* as in "NVRTC 13.0" */
    int registers;
    int spill_bytes; /* of local memory for each thread: spills, or an array that did not stay in registers */
    bool serialised; /* the assembler made wgmma instructions wait for each other */
    bool is_fresh;   /* this process compiled it */
} jg_cubin;

/* A kernel that spills or serialises is right, but slow. */
static inline bool jg_cubin_is_fit(const jg_cubin *cubin) {
    return !cubin->serialised && cubin->spill_bytes <= JG_TOLERATED_SPILL_BYTES;
}
