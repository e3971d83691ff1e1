/* The command on a machine without a GPU. */
#include "cli/shell.h"
#include "core/base.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void set_up(void) {
    shell_open();
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
}

TestSuite(offline, .init = set_up, .fini = scratch_remove);

Test(offline, help_and_version_go_to_stdout) {
    shell(0, "jitgemm --help");
    assert_contains(output, "shapes  SHAPES...");
    shell(0, "jitgemm run --help");
    assert_contains(output, "sequential[:START,ROW_DELTA,COLUMN_DELTA]");
    cr_assert_null(strstr(output, "--device NAME"));
    shell(0, "jitgemm tune 8x8x8 -h");
    assert_contains(output, "--device NAME");
    shell(0, "jitgemm --version | grep -Ex 'jitgemm [0-9]+\\.[0-9]+\\.[0-9]+'");
}

Test(offline, bad_usage_is_named_and_touches_nothing) {
    static const char *const cases[][2] = {
        {"", "Usage: jitgemm COMMAND"},
        {"tunes", "unknown command \"tunes\""},
        {"tune", "no shapes"},
        {"tune 8x8x8 --fast", "unknown option --fast"},
        {"tune 8x8x8 -x", "unknown option -x"},
        {"tune 8x8x8 --db", "--db needs a value"},
        {"tune 8x8x8 --db ''", "--db needs a value"},
        {"tune 8x8x8 --type f16 --type bf16", "--type is given twice"},
        {"tune 8x8x8 --alpha 2", "tune does not take --alpha"},
        {"tune 8x8", "\"8x8\" is not three sizes"},
        {"tune absent.csv", "cannot open absent.csv"},
        {"tune 8x8x8 --layout rrrr", "layout is \"rrrr\""},
        {"tune 8x8x8 --batch=-1", "batch is \"-1\""},
        {"tune 8x8x8 --device h1000", "use h100, h200, a100, "},
        {"tune 8x8x8 --effort some", "--effort is \"some\""},
        {"tune 8x8x8 --budget-ms 1s", "--budget-ms is \"1s\""},
        {"tune 8x8x8 --family nonesuch", "nonesuch"},
        {"tune 8x8x8 --knobs nonesuch=1", "nonesuch"},
        {"run 8x8x8 9x9x9", "run takes one shape"},
        {"run 0x8x8", "D is empty"},
        {"run 8x8x8 --alpha nan", "--alpha is \"nan\""},
        {"run 8x8x8 --type i8 --alpha 0.5", "alpha is 0.5"},
        {"run 8x8x8 --init zeros", "must be uniform[:MIN,MAX]"},
        {"run 8x8x8 --init uniform:1", "must be uniform[:MIN,MAX]"},
        {"run 8x8x8 --init identity:1", "must be uniform[:MIN,MAX]"},
        {"run 8x8x8 --init uniform:2,1", "MIN must not exceed MAX"},
        {"run 8x8x8 --init gaussian:0,-1", "STDDEV must not be negative"},
        {"run 8x8x8 --init sequential:0,10000,1 --type f16", "which f16 cannot hold"},
        {"run 8x8x8 --int-scale 25", "from 0 to 24"},
    };
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        char line[128];
        snprintf(line, sizeof line, "jitgemm %s", cases[index][0]);
        shell(2, line);
        assert_contains(messages, cases[index][1]);
        cr_assert_str_empty(output);
    }
    cr_assert_neq(access(scratch_path("tuning.db"), F_OK), 0);
}

Test(offline, shapes_joins_files_stdin_and_sizes) {
    scratch_write_text("list.csv", "Layer;M;N;K;dtype\r\nqkv;16;32;64;half\r\nhead;8;8;8;double\r\n");
    shell(0, "printf 'm,n,k\\n1,2,3\\n' | jitgemm shapes list.csv - 16x32x64 --type f16 --batch 2");
    cr_assert_str_eq(output, "m,n,k,batch,layout,type,out\n"
                             "16,32,64,2,rcr,f16,f16\n8,8,8,2,rcr,f64,f64\n1,2,3,2,rcr,f16,f16\n");
    cr_assert_str_eq(messages, "jitgemm: warning: list.csv: ignoring the columns Layer\n");
    shell(1, "jitgemm shapes 1x2x3 >/dev/full");
    assert_contains(messages, "cannot write the output");
}

Test(offline, a_row_of_totals_is_skipped_aloud) {
    shell(0, "printf ',m,n,k\\nqkv,1,2,3\\nTotal,4,5,6\\n' | jitgemm shapes -");
    cr_assert_str_eq(output, "m,n,k,batch,layout,type,out\n1,2,3,1,rcr,bf16,bf16\n");
    cr_assert_str_eq(messages, "jitgemm: warning: stdin:3: skipping a row of totals\n");
}

Test(offline, without_a_gpu_tune_suggests_a_device) {
    shell(1, "jitgemm tune 64x64x64");
    assert_contains(messages, "--device h100");
    shell(1, "jitgemm run 64x64x64");
    cr_assert_str_empty(output);
}

Test(offline, a_bad_row_stops_tune_before_it_starts) {
    scratch_write_text("list.csv", "m,n,k\n64,64,64\n64,sixty,64\n");
    shell(2, "jitgemm tune list.csv --device h100");
    assert_contains(messages, "list.csv:3: n is \"sixty\"");
    cr_assert_neq(access(scratch_path("tuning.db"), F_OK), 0);
}

Test(offline, a_named_device_is_preseeded_once) {
    scratch_write_text("list.csv", "m,n,k,type,layout\n64,128,64\n128,64,64,,rcc\n64,64,64,f16xe5m2\n0,8,8\n");
    shell(0, "jitgemm tune list.csv --device h100");
    assert_contains(messages, "skipping 64x64x64 rcr f16xe5m2");
    assert_contains(messages, "1 estimated, 0 already stored, 1 with nothing to multiply, 1 unsupported");
    assert_contains(messages, "Nothing was timed");
    cr_assert_str_eq(query("SELECT device, arch, m, n, k, state, time_us IS NULL FROM choices"),
                     "NVIDIA H100 80GB HBM3|sm_90a|64|128|64|estimated|1");
    cr_assert_str_eq(query("SELECT DISTINCT arch, hex(substr(cubin, 1, 4)) FROM kernels"), "sm_90a|7F454C46");

    shell(0, "JITGEMM_NVRTC=/absent jitgemm tune list.csv --device h100");
    assert_contains(output, "already stored");
    shell(1, "jitgemm tune 64x64x64 --type f16 --out i32 --device h100");
    assert_contains(messages, "none of the shapes is supported");
    shell(0, "for part in 0 1 2; do jitgemm tune list.csv --device h100 --shard $part/3 || exit; done");
}

Test(offline, tune_writes_only_what_is_missing) {
    shell(0, "jitgemm tune 64x64x64 --device a100");
    shell(0, "printf '\\3' | dd of=tuning.db bs=1 seek=18 conv=notrunc"); /* read-only to SQLite, even for root */
    shell(0, "jitgemm tune 64x64x64 --device a100");
    assert_contains(output, "already stored");
    shell(1, "jitgemm tune 64x64x72 --device a100");
    assert_contains(messages, "cannot write the database");
}

Test(offline, tune_restores_a_missing_cubin) {
    shell(0, "jitgemm tune 64x64x64 --device a100");
    query("DELETE FROM kernels");
    shell(0, "jitgemm tune 64x64x64 --device a100");
    shell(0, "JITGEMM_NVRTC=/absent jitgemm tune 64x64x64 --device a100");
}

Test(offline, tune_reports_a_choice_that_it_may_not_replace) {
    shell(0, "jitgemm tune 64x64x64 --device a100");
    query("UPDATE winners SET family = 'from_the_future'");
    shell(1, "jitgemm tune 64x64x64 --device a100");
    assert_contains(messages, "does not understand");
    cr_assert_str_eq(query("SELECT family FROM choices"), "from_the_future");
}

Test(offline, a_forced_family_is_pinned_in_the_named_database) {
    shell(0, "jitgemm tune 64x64x64 --device a100 --family portable --knobs swap=1 --db other.db");
    cr_assert_str_eq(
        scratch_query("other.db", "SELECT arch, family, json_extract(params, '$.swap'), state FROM choices"),
        "sm_80|portable|1|pinned");
    cr_assert_neq(access(scratch_path("tuning.db"), F_OK), 0);
}

Test(offline, the_choices_view_is_a_shape_list) {
    if (system("command -v sqlite3 >/dev/null") != 0) cr_skip_test("there is no sqlite3 program");
    const char *list = "m,n,k,batch,layout,type,out,align_a,align_b,align_d,bias,bias_type\n"
                       "64,32,16,3,crc,f16,f32,4,16,8,row,f32\n"
                       "64,32,16,1,rcr,i8,i32,16,16,16,none,\n";
    scratch_write_text("list.csv", list);
    shell(0, "jitgemm tune list.csv --device l40s");
    shell(0, "sqlite3 -csv -header tuning.db 'select * from choices order by type' | jitgemm shapes -");
    cr_assert_str_eq(output, list);
}

Test(offline, not_being_able_to_store_or_compile_is_a_failure) {
    scratch_write_text("notes.txt", "not a database\n");
    shell(1, "jitgemm tune 64x64x64 64x64x72 --device a100 --db notes.txt");
    cr_assert_null(strstr(messages, "64x64x72"), "it went on to a shape that it could not store either");
    assert_contains(messages, "not a database");
    cr_assert_str_eq(scratch_read("notes.txt", NULL), "not a database\n");
    shell(1, "JITGEMM_NVRTC=/absent jitgemm tune 64x64x64 --device a100");
    assert_contains(messages, "JITGEMM_NVRTC");
}

Test(offline, recorded_calls_stream_past_the_limit_on_shapes_and_skipped_ones_are_counted) {
    scratch_write_text("others", "GemmTunableOp_c10::complex<Half>_NN,nn_8_8_8\n"
                                 "ScaledGemmTunableOp_Float8_e5m2fnuz_Float8_e5m2_Half_TN,tn_16_16_16\n"
                                 "GemmTunableOp_c10::complex<Half>_NN,nn_9_9_9\n");
    shell(0, "yes GemmTunableOp_Half_TN,tn_32_8_64 | head -n 1000001 | cat others - | jitgemm shapes -");
    cr_assert_str_eq(output, "m,n,k,batch,layout,type,out\n32,8,64,1,rcc,f16,f16\n");
    assert_contains(messages, "stdin:1: skipping 2 calls with the type c10::complex<Half>");
    assert_contains(messages, "stdin:2: skipping 1 call with the type Float8_e5m2fnuz");
}

Test(offline, a_million_distinct_shapes_are_the_limit) {
    shell(2, "(echo m,n,k; seq -f %.0f,1,1 1000000; echo 1,1,1; yes 1,2,3) | jitgemm shapes -");
    assert_contains(messages, "stdin:1000003: more than 1000000 distinct shapes");
}
