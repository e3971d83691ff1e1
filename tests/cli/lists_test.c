/* Tuning long lists: checks, shards, progress and interruption. */
#include "cli/shell.h"
#include "core/base.h"

#include <stdio.h>
#include <stdlib.h>

static void set_up(void) {
    shell_open();
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
}

TestSuite(lists, .init = set_up, .fini = scratch_remove);

#define HEADER "m,n,k,batch,layout,type,out\n"

static void require_program(const char *test) {
    if (system(test) != 0) cr_skip_test("this fails: %s", test);
}

Test(lists, check_lists_what_is_not_covered_and_changes_nothing) {
    shell(1, "jitgemm tune 8x64x64 --check --device h100");
    cr_assert_str_eq(output, HEADER "8,64,64,1,rcr,bf16,bf16\n");
    shell(0, "[ ! -e tuning.db ] && jitgemm tune 8x64x64 --device h100 && cp tuning.db before.db");
    setenv("JITGEMM_NVRTC", "/absent", 1);
    shell(0, "jitgemm tune 8x64x64 0x8x8 --check --device h100");
    cr_assert_str_eq(output, HEADER);
    shell(1, "jitgemm tune 7x64x64 8x64x64 800x64x64 --check --device h100");
    cr_assert_str_eq(output, HEADER "7,64,64,1,rcr,bf16,bf16\n800,64,64,1,rcr,bf16,bf16\n");
    assert_contains(messages, "1 covered, 2 not covered");
    assert_contains(messages, "strict mode would serve 1 of them and refuse 1");
    shell(0, "cmp tuning.db before.db");
    query("DELETE FROM kernels");
    shell(1, "jitgemm tune 8x64x64 --check --device h100");
}

Test(lists, a_range_of_tokens_serves_every_count_between) {
    scratch_write_text("config.json", "{\"model_type\":\"gpt2\",\"n_embd\":16,\"n_head\":2,\"vocab_size\":33}");
    shell(0, "jitgemm tune config.json --tokens 1-12 --device a100");
    shell(1, "jitgemm tune config.json --tokens $(seq -s , 1 12) --device a100 --check");
    assert_contains(messages, "strict mode would serve 35 of them and refuse 0");
}

Test(lists, shards_split_a_list_evenly_whatever_its_order) {
    shell(0, "(seq -f %.0f,8,8 1 40; seq -f %.0f,16384,16384 16384 16387) >rows; echo m,n,k >header;"
             "for i in 0 1 2 3; do cat header rows | jitgemm shapes - --shard $i/4 | sed 1d >part$i;"
             "  sort -r rows | cat header - | jitgemm shapes - --shard $i/4 | sed 1d | sort -n | cmp - part$i || exit;"
             "  echo $(wc -l <part$i) $(grep -c 16384 part$i); done");
    cr_assert_str_eq(output, "11 1\n11 1\n11 1\n11 1\n");
    shell(0, "cut -d , -f 1-3 part? | sort -n | cmp - rows");
    shell(0, "jitgemm shapes 32768x32768x32768 1x8x8 2x8x8 3x8x8 --shard 0/2");
    cr_assert_str_eq(output, HEADER "32768,32768,32768,1,rcr,bf16,bf16\n");
    shell(0, "jitgemm tune 8x8x8 --shard 1/2 --device h100");
    assert_contains(messages, "0 estimated");

    static const char *const bad[] = {"2/2", "-1/2", "1", "/2", "1/", "0/0", "0/1025", "0/2x"};
    for (int index = 0; index < JG_COUNT(bad); ++index) {
        char line[64];
        snprintf(line, sizeof line, "jitgemm tune 8x8x8 --shard=%s", bad[index]);
        shell(2, line);
        assert_contains(messages, "must be I/N");
    }
}

/* The recipe is taken from the manual, with a named device in place of the GPUs. */
Test(lists, the_recipe_for_gnu_parallel_tunes_the_whole_list) {
    require_program("command -v parallel >/dev/null");
    shell(0, "seq -f %.0f,64,64 1 8 | sed 1im,n,k >shapes.csv");
    shell(0, "sed -n '/^parallel /,/^jitgemm merge/{s/jitgemm tune/& --device a100/;p}' '" REPOSITORY
             "/docs/command.md' >recipe && PARALLEL_HOME=$PWD bash -e recipe");
    cr_assert_str_eq(scratch_query("shard-3.db", "SELECT count(*) FROM choices"), "2");
    shell(0, "JITGEMM_NVRTC=/absent jitgemm tune shapes.csv --device a100");
    assert_contains(messages, "0 estimated, 8 already stored");
}

Test(lists, an_interrupted_run_keeps_what_is_done_and_a_rerun_resumes) {
    enum { KILLED_BY_SIGINT = 130 };
    shell(0, "(echo m,n,k; seq -f 1,64,%.0f 64 8 1256) >shapes.csv; mkfifo lines");
    shell(KILLED_BY_SIGINT, "env --default-signal=INT jitgemm tune shapes.csv --device a100 >lines & "
                            "{ read -r first; kill -INT $!; echo \"$first\"; cat; } <lines >done; wait $!");
    assert_contains(messages, "interrupted");
    shell(0, "[ ! -e tuning.db-journal ] && printf %s $(wc -l <done)");
    cr_assert_str_eq(query("SELECT count(*) FROM choices"), output);
    const long done = strtol(output, NULL, 10);
    cr_assert(done >= 1 && done < 150);

    shell(0, "jitgemm tune shapes.csv --device a100");
    char summary[64];
    snprintf(summary, sizeof summary, "%ld estimated, %ld already stored", 150 - done, done);
    assert_contains(messages, summary);
    cr_assert_null(strpbrk(messages, "\r\033"));
}

Test(lists, a_terminal_gets_a_bar_with_the_time_left) {
    require_program("command -v script >/dev/null");
    shell(0, "TERM=xterm script -qec 'jitgemm tune 1x64x64 2x64x64 --device a100' /dev/null");
    assert_contains(output, "[--------------------] 0 of 2 shapes  1x64x64");
    assert_contains(output, "[##########----------] 1 of 2 shapes, 0:");
    assert_contains(output, "\r\033[K2x64x64 rcr");
}

Test(lists, each_fusion_has_an_option_that_a_cell_overrides) {
    shell(0, "printf 'm,n,k,gated,activation\\n8,128,256,0,none\\n' | jitgemm shapes 8x128x256 - --type e4m3 --batch 4"
             " --activation silu --c-type f32 --scale-a 1x128 --scale-b 128x128 --device-factors --gated --grouped");
    cr_assert_str_eq(output,
                     "m,n,k,batch,layout,type,out,activation,c_type,scale_a,scale_b,device_factors,gated,grouped\n"
                     "8,128,256,4,rcr,e4m3,bf16,silu,f32,1x128,128x128,1,1,1\n"
                     "8,128,256,4,rcr,e4m3,bf16,none,f32,1x128,128x128,1,0,1\n");
    shell(2, "jitgemm shapes 8x8x8 --activation tanh");
    assert_contains(messages, "in the options, activation is \"tanh\"");
}

Test(lists, an_option_that_applies_to_no_input_is_named) {
    scratch_write_text("config.json",
                       "{\"model_type\":\"gpt2\",\"n_embd\":16,\"n_head\":2,\"vocab_size\":32,\"dtype\":\"float16\"}");
    scratch_write_text("calls.csv", "GemmTunableOp_Half_TN,tn_8_8_8\n");
    scratch_write_text("list.csv", "m,n,k,type,transa,reproducible\n8,8,8,f16,T,0\n");
    shell(0, "touch tuning.db");
    static const char *const cases[][2] = {
        {"shapes config.json --tokens 8 --type bf16 --reproducible --out f32", "--out"},
        {"shapes calls.csv --reproducible --type bf16", "--type"},
        {"shapes list.csv --batch 2 --type bf16", "--type"},
        {"shapes list.csv --layout rrr", "--layout"},
        {"shapes list.csv --reproducible", "--reproducible"},
        {"shapes 8x8x8 --bias-type f32", "--bias-type"},
        {"shapes --misses --gated", "--gated"},
        {"export --type f16", "--type"},
        {"shapes calls.csv config.json 8x8x8 --tokens 8 --out f32 --bias row --bias-type f32", NULL},
    };
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        char line[160], named[32] = "";
        snprintf(line, sizeof line, "jitgemm %s 2>&1 | sed -n 's/.*warning: \\(.*\\) applies to none.*/\\1/p'",
                 cases[index][0]);
        shell(0, line);
        if (cases[index][1]) snprintf(named, sizeof named, "%s\n", cases[index][1]);
        cr_assert_str_eq(output, named, "%s named %s", cases[index][0], output);
    }
}

Test(lists, a_quantized_model_takes_its_scales_from_the_options) {
    scratch_write_text("config.json", "{\"model_type\":\"gpt2\",\"n_embd\":16,\"n_head\":2,\"vocab_size\":32}");
    shell(0, "jitgemm shapes config.json --tokens 4 --type f16xu4 --scale-b 1x32");
    assert_contains(output, "scale_b\n4,48,16,1,rcr,f16xu4,f16,column,f16,1x32\n");
    shell(0, "jitgemm shapes config.json --tokens 4 --type e4m3 --scale-a channel --scale-b tensor");
    assert_contains(output, "\n4,32,16,1,rcr,e4m3,bf16,none,,channel,tensor\n");
    shell(2, "jitgemm shapes config.json --tokens 4 --type f16xu4 --training");
    assert_contains(messages, "have no backward pass");
}
