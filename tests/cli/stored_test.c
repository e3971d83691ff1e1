/* The commands on stored choices. Compiling takes most of the time, so each test goes a long way with few kernels. */
#include "cli/shell.h"
#include "core/base.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void set_up(void) {
    shell_open();
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
}

TestSuite(stored, .init = set_up, .fini = scratch_remove);

#define CHOICES                                                                                                        \
    "SELECT device, m, n, k, layout, family, params, fallback_params, state, effort, time_us FROM choices ORDER BY m"

/* Two choices for the H100 that share their kernels. The second is shown as its transposed twin. */
static void tune_two(void) {
    shell(0, "printf 'm,n,k,layout\\n8,64,64,rcr\\n64,8,56,rcc\\n' | jitgemm tune - --device h100");
    query("UPDATE winners SET state = 'measured', time_us = 2.5 * id");
}

Test(stored, an_export_is_imported_without_a_gpu_and_then_needs_no_compiler) {
    tune_two();
    shell(0, "jitgemm export | tee choices.csv");
    assert_contains(
        output,
        "8,64,64,1,rcr,bf16,bf16,16,16,16,none,,none,,none,none,0,0,0,0,NVIDIA H100 80GB HBM3,sm_90a,measured,quick,");
    shell(0, "jitgemm import choices.csv --db new/tuning.db");
    assert_contains(messages, "2 imported, 0 already stored");
    cr_assert_str_eq(scratch_query("new/tuning.db", CHOICES), query(CHOICES));

    setenv("JITGEMM_NVRTC", "/absent", 1);
    shell(0, "jitgemm export --db new/tuning.db | cmp - choices.csv");
    shell(0, "jitgemm check --db new/tuning.db && jitgemm tune choices.csv --check --device h100 --db new/tuning.db");
    shell(0, "sed s/measured/provisional/ choices.csv | jitgemm import - choices.csv --db new/tuning.db");
    assert_contains(messages, "0 imported, 4 already stored or outranked, 0 kernels compiled");
    shell(0, "sed s/measured/pinned/ choices.csv | jitgemm import - --db new/tuning.db");
    assert_contains(messages, "2 imported");
    shell(0, "jitgemm export 8x64x56 9x9x9 --device H100 | cut -d , -f 1-5 | sed 1,2d");
    cr_assert_str_eq(output, "64,8,56,1,rcc\n# end of choices\n");
    assert_contains(messages, "no choice for 9x9x9");
    shell(1, "jitgemm import choices.csv --db other.db");
    assert_contains(messages, "JITGEMM_NVRTC");

    static const char *const damage[][2] = {
        {"4s/tile_m=[0-9]*/tile_m=7/", "stdin:4: the kernel cannot be used: tile_m is 7"},
        {"4s/tile_m/tile_q/", "stdin:4: the kernel cannot be used"},
        {"4s/,$/,future/", "stdin:4: the fallback cannot be used"},
        {"4s/sm_90a/sm_90a -G/", "stdin:4: arch is \"sm_90a -G\""},
        {"4s/sm_90a/sm_70/", "stdin:4: arch is \"sm_70\""},
        {"4s/bf16,bf16,16,16,16/f16,i32,16,16,16/", "stdin:4: "},
        {"4s/^8/0/", "stdin:4: the problem has nothing to multiply"},
        {"$d", "stdin:5: the file is cut short"},
    };
    for (int index = 0; index < JG_COUNT(damage); ++index) {
        char line[160];
        snprintf(line, sizeof line, "sed '%s' choices.csv | jitgemm import choices.csv - --db other.db",
                 damage[index][0]);
        shell(2, line);
        assert_contains(messages, damage[index][1]);
    }
    cr_assert_neq(access(scratch_path("other.db"), F_OK), 0);
}

Test(stored, choices_are_explained_pinned_and_forgotten) {
    tune_two();
    query("INSERT INTO candidates SELECT id, 0, family, params, 3, time_us, 9, NULL, 77 FROM winners;"
          "INSERT INTO candidates SELECT id, 1, 'past', '{\"a\":1}', 1, NULL, 0, 'spills', NULL FROM winners;"
          "INSERT INTO candidates SELECT id, 2, family, json_set(params, '$.stages', 99), 2, 2 * time_us, 1, NULL, 78"
          " FROM winners");
    shell(0, "jitgemm explain 8x64x64 --source kernel.cu --cubin kernel.cubin | tr -s ' ' | sed 's/\u2588/#/g'");
    assert_contains(output, "time 2.50 us");
    assert_contains(output, "floor 1.00 us, of which the time is 2.49 times");
    assert_contains(output, "for each thread, with 0 bytes spilled");
    assert_contains(output, "\n 1 2.50 ############ 3.00 9 77 ");
    assert_contains(output, " the choice\n 2 5.00 ######################## 2.00 1 78 - stages=99\n"
                            " 3 - 1.00 - - - past,a=1 (dropped: spills)\n");
    shell(0, "grep -q '^#define TILE_M ' kernel.cu && grep -q __global__ kernel.cu && ! grep -E '^#(include|pragma "
             "once)' kernel.cu");
    shell(0, "grep -aq 'jitgemm recipe: .* TILE_M=' kernel.cubin");
    shell(2, "jitgemm explain 8x64x64 8x64x56 --source two.cu");
    shell(2, "jitgemm explain 8x64x64 --cubin tuning.db");
    shell(1, "jitgemm explain 8x64x64 --source /dev/full");
    shell(0, "jitgemm explain 8x64x64 --device h200");
    assert_contains(output, "served by   the choice of another GPU");
    assert_contains(messages, "no choice for 8x64x64 rcr bf16>bf16 on NVIDIA H200");

    shell(1, "jitgemm pin 8x64x64 9x9x9");
    cr_assert_str_eq(query("SELECT count(*) FROM choices WHERE state = 'pinned'"), "0");
    shell(0, "jitgemm pin 8x64x56 --device 'nvidia h100 80GB HBM3'");
    cr_assert_str_eq(query("SELECT k FROM choices WHERE state = 'pinned'"), "56");
    shell(1, "jitgemm forget 8x64x56 --device a100");
    shell(0, "jitgemm forget 8x64x56 9x9x9");
    cr_assert_str_eq(query("SELECT k FROM problems; SELECT count(*) FROM candidates"), "64\n3");
}

Test(stored, faults_are_found_and_only_unused_cubins_are_pruned) {
    shell(0, "jitgemm tune 8x64x64 --device a100 && jitgemm check && jitgemm export | jitgemm import -");
    assert_contains(output, "1 choice,");
    const char *needed = query("SELECT recipe FROM kernels ORDER BY 1");
    query(
        "INSERT INTO kernels SELECT NULL, recipe || ' UNUSED=1', arch, source_hash, compiler, 1, 0, 0, checksum, cubin"
        " FROM kernels WHERE id = 1;"
        "INSERT INTO kernels SELECT NULL, recipe, arch, 'other', compiler, 1, 0, 0, checksum, cubin FROM kernels"
        " WHERE id = 1");
    shell(0, "cp tuning.db before.db && jitgemm prune && [ $(wc -c <tuning.db) -lt $(wc -c <before.db) ]");
    assert_contains(messages, "1 pruned");
    assert_contains(messages, "Kept 1 of other versions");
    shell(0, "jitgemm prune --other-versions");
    cr_assert_str_eq(query("SELECT recipe FROM kernels ORDER BY 1"), needed);

    query("UPDATE kernels SET cubin = x'00' WHERE recipe LIKE 'portable%'");
    shell(1, "jitgemm check");
    assert_contains(output, "damaged cubin: portable.cu");
    assert_contains(output, "missing cubin: portable.cu");
    shell(0, "jitgemm export | jitgemm import - && jitgemm check");

    static const char *const futures[] = {"UPDATE winners SET family = 'future'",
                                          "UPDATE problems SET key = key || ' gelu'"};
    for (int index = 0; index < JG_COUNT(futures); ++index) {
        shell(0, "cp tuning.db future.db");
        scratch_query("future.db", futures[index]);
        shell(1, "jitgemm check --db future.db");
        assert_contains(output, "unusable choice: 8x64x64");
        shell(1, "jitgemm prune --db future.db");
        cr_assert_str_eq(scratch_query("future.db", "SELECT recipe FROM kernels ORDER BY 1"), needed);
        shell(1, "jitgemm export --db future.db");
        assert_contains(messages, "leaving out 8x64x64");
    }
    query("DELETE FROM problems");
    shell(1, "jitgemm check");
    assert_contains(messages, "a row of winners lacks its row of problems");
}

Test(stored, no_command_makes_or_harms_a_file_that_it_cannot_use) {
    static const char *const commands[] = {"export", "explain 8x8x8", "pin 8x8x8", "forget 8x8x8", "prune", "check"};
    scratch_write_text("notes.txt", "not a database\n");
    for (int index = 0; index < JG_COUNT(commands); ++index) {
        char line[96];
        snprintf(line, sizeof line, "jitgemm %s", commands[index]);
        shell(1, line);
        assert_contains(messages, "tuning.db: it does not exist");
        snprintf(line, sizeof line, "jitgemm %s --db notes.txt", commands[index]);
        shell(1, line);
        assert_contains(messages, "not a database");
    }
    shell(0, "touch empty.db && jitgemm check --db empty.db && jitgemm export --db empty.db >none.csv");
    shell(2, "jitgemm merge empty.db notes.txt");
    shell(2, "jitgemm merge empty.db absent.db");
    shell(1, "jitgemm merge empty.db --db notes.txt");
    shell(1, "jitgemm import none.csv --db notes.txt");
    shell(1, "jitgemm import none.csv --db :memory:");
    shell(2, "jitgemm check empty.db");
    cr_assert_neq(access(scratch_path("tuning.db"), F_OK), 0);
    cr_assert_str_eq(scratch_read("notes.txt", NULL), "not a database\n");

    shell(0, "jitgemm merge empty.db && jitgemm merge *.db");
    shell(2, "jitgemm export tuning.db");
    assert_contains(messages, "goes after --db");
    shell(2, "jitgemm import tuning.db");
    assert_contains(messages, "this is a database");
}

Test(stored, doctor_names_what_is_missing_and_what_to_do) {
    shell(1, "jitgemm doctor");
    assert_contains(output, "NOT OK");
    assert_contains(output, "tune --device does without");
    assert_contains(output, " compiles for sm_90a, from /");
    assert_contains(output, "tuning.db: not made yet");
    scratch_write_text("tuning.db", "not a database\n");
    shell(1, "JITGEMM_NVRTC=/absent JITGEMM_SEED_DB=absent.db jitgemm doctor");
    assert_contains(output, "NVRTC       NOT OK");
    assert_contains(output, "database    NOT OK");
    assert_contains(output, "seed        NOT OK");
    shell(2, "JITGEMM_EFFORT=some jitgemm doctor");
    assert_contains(messages, "JITGEMM_EFFORT is 'some'");
}

/* An import that gets as far as wanting a compiler has found every row legal. */
Test(stored, the_seeds_suit_this_version_and_are_their_models_measured) {
    glob_t seeds;
    if (glob(REPOSITORY "/tuning_db/seeds/*.csv", 0, NULL, &seeds) != 0) cr_skip_test("there are no seeds");
    for (size_t index = 0; index < seeds.gl_pathc; ++index) {
        setenv("seed", seeds.gl_pathv[index], 1);
        shell(1, "JITGEMM_NVRTC=/absent jitgemm import \"$seed\"");
        assert_contains(messages, "JITGEMM_NVRTC");
        shell(0, "jitgemm shapes \"${seed%.csv}.json\" --tokens 1-8192 | sort >wanted &&"
                 "grep -e ^m, -e ',NVIDIA H100.*,measured,' \"$seed\" | jitgemm shapes - | sort | diff - wanted");
    }
    globfree(&seeds);
}
