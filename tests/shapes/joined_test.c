/* Files of several formats, joined with cat. */
#include "reading.h"

#include <stdlib.h>

#define TRACE_LINE(m)                                                                                                  \
    "[2025-01-02 03:04:05][cublasLt][7][Trace][cublasLtMatmul] A=0X100 Adesc=[type=R_16F rows=" m " cols=8 ld=" m      \
    "] B=0X100 Bdesc=[type=R_16F rows=8 cols=8 ld=8] D=0X100 Ddesc=[type=R_16F rows=" m " cols=8 ld=" m                \
    "] computeDesc=[] beta=0 stream=0X0"

TestSuite(joined, .init = scratch_create, .fini = reading_tear_down);

/* Each has one shape, whose m is its place here from 1, and lacks its last line break. */
static const char *const files[] = {
    "GemmTunableOp_Half_TN,tn_1_8_8",
    "Validator,PT_VERSION,2.9\nGemmTunableOp_Half_TN,tn_2_8_8_ld_8_8_2,Default,0.5",
    TRACE_LINE("3"),
    "[2025-01-02 03:04:05][cublasLt][7][Api][cublasLtCreate] handle=0X1\n" TRACE_LINE("4"),
    "m,n,k\n5,8,8",
    "\ufeffK;N;M\r\n8;8;6",
    "# jitgemm choices format 1\nn\tm\tk\n8\t7\t8\n# end of choices",
};

Test(joined, any_sequence_of_files_gives_the_shapes_of_each) {
    unsigned seed = 1;
    for (int round = 0; round < 300; ++round) {
        char text[4096] = "";
        unsigned expected = 0, found = 0;
        for (int part = 0; part < 4; ++part) {
            const int index = rand_r(&seed) % JG_COUNT(files);
            snprintf(text + strlen(text), sizeof text - strlen(text), "%s\n", files[index]);
            expected |= 2U << index;
        }
        cr_assert_eq(read_text(text), JITGEMM_OK, "%s\n%s", text, error.message);
        for (int index = 0; index < shapes.count; ++index) found |= 1U << shapes.items[index].key.m;
        cr_assert(found == expected && shapes.count == __builtin_popcount(expected), "%s\ngave\n%s", text, written());
        cr_assert_str_empty(warnings, "%s\n%s", text, warnings);
    }
}

Test(joined, a_missing_line_break_loses_nothing_in_silence) {
    for (int first = 0; first < JG_COUNT(files) - 1; ++first) {
        for (int second = 0; second < JG_COUNT(files); ++second) {
            char text[2048];
            snprintf(text, sizeof text, "%s%s\n", files[first], files[second]);
            const bool is_whole = read_text(text) == JITGEMM_OK && shapes.count == 1 + (first != second);
            cr_assert(is_whole || warnings[0] || read_text(text) != JITGEMM_OK, "%s\ngave\n%s", text, written());
        }
    }
    cr_assert(read_text(TRACE_LINE("1") TRACE_LINE("2") "GemmTunableOp_Half_TN,tn_3_8_8") == JITGEMM_OK);
    cr_assert_eq(shapes.count, 3);
}

Test(joined, lists_by_numpy_keep_their_own_columns) {
    assert_reads_as("# m,n,k\n1,2,3\n# k,n,m\n6,5,4\n",
                    "m,n,k,batch,layout,type,out\n1,2,3,1,rcr,bf16,bf16\n4,5,6,1,rcr,bf16,bf16\n");
}

Test(joined, a_list_may_quote_calls_in_columns_of_its_own) {
    assert_reads_as("op,params,m,n,k\nGemmTunableOp_Half_TN,tn_8_8_8,1,2,3\n",
                    "m,n,k,batch,layout,type,out\n1,2,3,1,rcr,bf16,bf16\n");
}

Test(joined, what_is_not_read_is_named) {
    static const char *const cases[][2] = {
        {TRACE_LINE("8") "\n{\n\"model_type\": \"llama\"\n}\n", ":2: skipping 3 lines"},
        {TRACE_LINE("8") "\n\n# a note\n16,16,16\n", ":4: skipping 1 line "},
        {TRACE_LINE("8") "\nno entry for GemmTunableOp_Half_TN\n", ":2: skipping 1 line "},
        {"A title\nGemmTunableOp_Half_TN,tn_8_8_8\n#SPILL!\n####,tn_9_9_9\nTotal,,5\n", ":1: skipping 4 lines"},
        {"m,n,k\n8,8,8\n[cublasLt][7][Api][cublasLtCreate]\n", "has no Trace line"},
    };
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        cr_assert(read_text(cases[index][0]) == JITGEMM_OK && shapes.count == 1, "%s", cases[index][0]);
        assert_contains(warnings, cases[index][1]);
    }
    static const char *const refused[][2] = {
        {"m,n,k\n8,8,8\n{\"model_type\": \"llama\"}\n", ":3: JSON follows a list"},
        {"{\"model_type\": \"llama\"}\nm,n,k\n8,8,8\n", "malformed JSON"},
        {"// mine\n{\"model_type\": \"llama\"}\n", "text stands above the JSON"},
    };
    assert_refuses(refused, JG_COUNT(refused));
}
