/* The examples in tuning_db/queries, through the sqlite3 program. */
#include "store/fixture.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

TestSuite(queries, .init = set_up, .fini = tear_down);

static jg_settings tile(int width) {
    return (jg_settings){"hopper", 2, {{"tile_m", 64}, {"tile_n", width}}};
}

static void fill(void) {
    const jg_trial trials[] = {
        {tile(8), .estimate_us = 3, .time_us = 4, .rounds = 9},
        {tile(16), .estimate_us = 4, .time_us = 5, .rounds = 9},
        {tile(32), .estimate_us = 2, .time_us = 6, .rounds = 1},
        {tile(64), .estimate_us = 1, .dropped = "spills 96 bytes"},
    };
    const jg_key key = key_with(1000), missed = key_with(24);
    jg_cubin cubin = cubin_with("image");
    cubin.id = (jg_cubin_id){{"hopper.cu TILE_N=8"}, "sm_90a", "hash"};
    cubin.registers = 90;
    snprintf(cubin.compiler, sizeof cubin.compiler, "NVRTC 13.0");
    const jg_choice measured = {tile(8), .state = JG_MEASURED, .time_us = 4};
    const jg_record record = {&h100, &key, &measured, trials, JG_COUNT(trials), &cubin, .cubin_count = 1};
    cr_assert_eq(jg_store_save(store, &record, &error), JITGEMM_OK);
    cr_assert_eq(save(&h200, key, (jg_choice){tile(8), .state = JG_MEASURED, .time_us = 2}), JITGEMM_OK);
    cr_assert_eq(save(&h100, key_with(16), (jg_choice){tile(16), .state = JG_ESTIMATED}), JITGEMM_OK);
    jg_store_record_miss(store, &h100, &missed);
    query("UPDATE winners SET device = substr(device, 8, 4), stored_at = 'then';"
          "UPDATE missed SET device = substr(device, 8, 4), missed_at = 'then'");
}

#define REST_OF_KEY "256|64|1|rcr|bf16|bf16|16|16|16|none||none||none|none|0|0|0|0|"
#define PROBLEM "1000x256x64x1 rcr bf16 bf16 16,16,16"

Test(queries, each_example_gives_its_rows) {
    static const char *const cases[][2] = {
        {"choices", "H100|1000|256|64|1|bf16|none|none|0|0|hopper|64|8|measured|4.0|8.192\n"
                    "H200|1000|256|64|1|bf16|none|none|0|0|hopper|64|8|measured|2.0|16.384\n"
                    "H100|16|256|64|1|bf16|none|none|0|0|hopper|64|16|estimated||\n"},
        {"dropped", "hopper|spills 96 bytes|1\n"},
        {"gains", "H100|" PROBLEM "|6.0|4.0|1.5\nH200|" PROBLEM "|2.0|2.0|1.0\n"},
        {"gpus", PROBLEM "|H200|H100|2.0|1\n"},
        {"knobs", "sm_90a|hopper|tile_m|64|3\nsm_90a|hopper|tile_n|8|2\nsm_90a|hopper|tile_n|16|1\n"},
        {"margins", "H100|" PROBLEM "|4.0|5.0|25.0\n"},
        {"space", "sm_90a|hopper.cu|NVRTC 13.0|1|6|90\n"},
        {"unmeasured",
         "H100|sm_90a|16|" REST_OF_KEY "hopper|{\"tile_m\":64,\"tile_n\":16}|estimated||||||0|then|0||0|0\n"
         "H100|sm_90a|24|" REST_OF_KEY "then|0||0|0\n"},
    };
    if (system("command -v sqlite3 >/dev/null") != 0) cr_skip_test("there is no sqlite3 program");
    glob_t files;
    cr_assert(glob(QUERIES "/*.sql", 0, NULL, &files) == 0 && files.gl_pathc == JG_COUNT(cases));
    globfree(&files);

    fill();
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        char line[1024];
        snprintf(line, sizeof line, "cd %s && sqlite3 -init /dev/null " DATABASE " <'" QUERIES "/%s.sql' >rows",
                 scratch_path(""), cases[index][0]);
        cr_assert_eq(system(line), 0, "%s", line);
        const char *rows = scratch_read("rows", NULL);
        cr_assert_str_eq(rows, cases[index][1], "%s.sql gave\n%s", cases[index][0], rows);
    }
}
