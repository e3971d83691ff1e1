#include "reading.h"
#include "shapes/records.h"

#include <stdlib.h>

#define HEADER "m,n,k,batch,layout,type,out"

TestSuite(shapes, .init = scratch_create, .fini = reading_tear_down);

Test(shapes, lists_are_read_as_people_save_them) {
    static const char *const lists[] = {
        "m,n,k\n16,4096,64\n1,2,3\n",
        "m,n,k\r\n16,4096,64\r\n1,2,3",
        "m,n,k\r16,4096,64\r1,2,3\r",
        "\ufeffM;N;K\n16;4096;64\n1;2;3\n",
        "K\tnote\tm\tN\n64\t\t16\t4096\n3\ta, b\t1\t2\n",
        "\"m\",\"n\",\"k\",\"note\"\n\"16\",\" 4096 \",\"64\",\"two\n# \"\"lines\"\"\"\n1,2,3,\n",
        "Bob's 5\" shapes, 2024\n\nsep=;\n m ; n ; k ;;\n\n16 ;4096; 64\u00a0;;\n;;;;\n  \n1;2;3\n",
        "# a \"comment\nm,n,k\n16,4096,64\n  # m,k,n, \"too\n\"# quoted, by a spreadsheet\",,\n1,2,3\n",
        "# m,n,k\n1.600000000000000000e+01,4.096E+03,64\n1,2,3\n",
        ",m,n,k\n0,16.0,4096.000,+64\n1,1,2,3\n",
        "m;n;k\n1,6E+01;4,096E+03;6.40e1\n1e0;2;3\n",
        "m,n,k\n#8,8,8\n##8,8,8\n######\n######,,\n#TODO\n#TODO: SPLIT, LATER\n# m,n,k\n16,4096,64\n,,# moved\n1,2,3\n",
        "name,m,n,k\n#qkv,8,8,8\n#REF!,16,4096,64\n#N/A,1,2,3\n",
        "#,m,n,k\n1,16,4096,64\n#,k,n,m\n1,3,2,1\n",
        "m,n,k\n16,\"4,096\",64\n1,2,3\n",
        "m;n;k\n16,00;4\u202f096;64\n1;2;3\n",
        "m,n,k\n16,4096,64\n\ufeffk,n,m\n3,2,1\n",
        "layer,m,n,k\ntotal_loss,16,4096,64\nsum,1,2,3\nTotal,17,4098,67\n",
        "m,n,k\n16,4096,64\nSubtotal,4096\n1,2,3\n17,4098,67,GRAND TOTAL:\n",
        "m,n,k,Batch Count,DType,out\n16,4096,64,1,torch.bfloat16,\n1,2,3\n",
    };
    for (int index = 0; index < JG_COUNT(lists); ++index)
        assert_reads_as(lists[index], HEADER "\n16,4096,64,1,rcr,bf16,bf16\n1,2,3,1,rcr,bf16,bf16\n");
}

Test(shapes, the_locale_changes_nothing) {
    scratch_use_turkish_locale();
    assert_reads_as("M,N,K,TYPE,BIAS,ACTIVATION\n1.6E+01,8,8,F32SPLIT,,\n8,8,8,INT8,,\n",
                    HEADER "\n16,8,8,1,rcr,f32split,f32\n8,8,8,1,rcr,i8,i32\n");
}

Test(shapes, the_output_type_follows_the_inputs) {
    assert_reads_as("m,n,k,type,out\n8,8,8,Half\n8,8,8,fp16,float\n8,8,8,int8\n8,8,8,u8xi8\n8,8,8,torch.float8_e4m3fn\n"
                    "8,8,8,TF32\n8,8,8,f32split\n8,8,8,double\n8,8,8,b1\n",
                    HEADER "\n8,8,8,1,rcr,f16,f16\n8,8,8,1,rcr,f16,f32\n8,8,8,1,rcr,i8,i32\n8,8,8,1,rcr,u8xi8,i32\n"
                           "8,8,8,1,rcr,e4m3,bf16\n8,8,8,1,rcr,tf32,f32\n8,8,8,1,rcr,f32split,f32\n"
                           "8,8,8,1,rcr,f64,f64\n8,8,8,1,rcr,b1,i32\n");
}

Test(shapes, math_modes_are_suffixes_and_reproducibility_is_a_column) {
    defaults.is_reproducible = true;
    assert_reads_as("m,n,k,type,Reproducible\n8,8,8,E4M3Fast,no\n8,8,8,e4m3xe5m2fast,1.0\n8,8,8,b1xor\n",
                    HEADER ",reproducible\n8,8,8,1,rcr,e4m3fast,bf16,0\n8,8,8,1,rcr,e4m3xe5m2fast,bf16,1\n"
                           "8,8,8,1,rcr,b1xor,i32,1\n");
    assert_reads_as("GemmTunableOp_Half_TN,tn_8_8_8\n", HEADER ",reproducible\n8,8,8,1,rcc,f16,f16,1\n");
}

Test(shapes, blas_transposes_are_layouts) {
    const char *clean = HEADER "\n8,8,8,1,ccc,bf16,bf16\n8,8,8,1,rcc,bf16,bf16\n8,8,8,1,crc,bf16,bf16\n"
                               "8,8,8,1,rrc,bf16,bf16\n";
    assert_reads_as("m,n,k,transa,transb\n8,8,8,N,n\n8,8,8,T,\n8,8,8,false,true\n8,8,8,C,1\n", clean);
    assert_reads_as("m,n,k,layout\n8,8,8,NN\n8,8,8,tn\n8,8,8,NT\n8,8,8,RRC\n", clean);
}

Test(shapes, alignments_come_from_sizes_leading_dimensions_or_their_own_columns) {
    assert_reads_as("m,n,k,batch,lda,ldb,ldc,align_a\n"
                    "5,12,7\n"
                    "1,12,7\n"
                    "1,12,7,2\n"
                    "5,12,7,1,8,10,16\n"
                    "5,12,7,1,,,,256\n"
                    "5,12,7,1,10,,,16\n"
                    "5,16,8,1,8,,,4\n",
                    HEADER ",align_a,align_b,align_d\n"
                           "5,12,7,1,rcr,bf16,bf16,2,2,8\n"
                           "1,12,7,1,rcr,bf16,bf16,16,2,16\n"
                           "1,12,7,2,rcr,bf16,bf16,2,2,8\n"
                           "5,12,7,1,rcr,bf16,bf16,16,4,16\n"
                           "5,12,7,1,rcr,bf16,bf16,16,2,8\n"
                           "5,12,7,1,rcr,bf16,bf16,4,2,8\n"
                           "5,16,8,1,rcr,bf16,bf16,4,16,16\n");
}

Test(shapes, defaults_stand_in_only_for_missing_cells) {
    defaults = (jg_shape_defaults){
        .cells = {
            [JG_COLUMN_BATCH] = "3", [JG_COLUMN_LAYOUT] = "ccr", [JG_COLUMN_TYPE] = "f16", [JG_COLUMN_BIAS] = "row"}};
    assert_reads_as("m,n,k,type,bias,bias_type,transa\n8,8,8\n8,8,8,i8,none,,T\n8,8,8,,col,f32\n",
                    HEADER ",bias,bias_type\n8,8,8,3,ccr,f16,f16,row,f16\n8,8,8,3,rcc,i8,i32,none,\n"
                           "8,8,8,3,ccr,f16,f16,column,f32\n");
}

Test(shapes, a_bad_list_is_refused_with_its_line_and_cause) {
    static const char *const cases[][2] = {
        {"", ":1: empty"},
        {"64,64,64\n", ":1: no header"},
        {"m,n\n64,64\n", ":1: no header"},
        {"title\nm,n,k,type,dtype\n", ":2: the columns type and dtype"},
        {"m,n,k\r\n\r\n1,2\r\n", ":3: k is missing"},
        {"m,n,k\n1,4,096,3\n", ":2: the row has 4 cells, but the header has 3"},
        {"m,n,k\n-1,2,3\n", ":2: m is \"-1\""},
        {"m,n,k\n#REF!,2,3\n", ":2: m is \"#REF!\""},
        {"m,n,k\n1,2.55e1,3\n", ":2: n is \"2.55e1\""},
        {"m,n,k\n1,2.5,3\n", ":2: n is \"2.5\""},
        {"m,n,k\n1,4.096,3\n", ":2: n is \"4.096\""},
        {"m,n,k\n1,4.000,3\n", ":2: n is \"4.000\""},
        {"m;n;k\n1;4,000;3\n", ":2: n is \"4,000\""},
        {"m,n,k\n1,2,3k\n", ":2: k is \"3k\""},
        {"m,n,k\n1,2,18446744073709551617\n", "must be at most 17179869184"},
        {"m,n,k\n4000000,4000000,8\n", ":2: D would take 3.2e+13 bytes"},
        {"m,n,k,layout\n1,2,3,rc\n", ":2: layout is \"rc\""},
        {"m,n,k,layout,transa\n1,2,3,rcr,N\n", ":2: transa is \"N\""},
        {"m,n,k,type\n1,2,3,complex32\n", ":2: type is \"complex32\""},
        {"m,n,k,out\n1,2,3,tf32\n", ":2: out is \"tf32\""},
        {"m,n,k,bias\n1,2,3,yes\n", ":2: bias is \"yes\""},
        {"m,n,k,lda\n1,2,3,2\n", ":2: lda is \"2\", but must be at least 3"},
        {"m,n,k,type,lda\n1,2,3,i4,3\n", ":2: lda is \"3\", but must be a multiple of 2"},
        {"m,n,k,type\n1,2,3,xor\n", ":2: type is \"xor\""},
        {"m,n,k,reproducible\n1,2,3,2\n", ":2: reproducible is \"2\""},
        {"m,n,k,align_b\n1,2,3,6\n", ":2: align_b is \"6\""},
        {"m,n,k,align_d\n1,2,3,1\n", ":2: align_d is \"1\""},
        {"m,n,k,note\n1,2,3,\"open\n4,5,6,\n", ":2: a quote is never closed"},
        {"m,n,k,note\n1,2,3,\"a\" b\n4,5,6,\"c\"\n", ":2: a stray quote"},
        {"m,n,k,note\n1,2,3,\"a\nb\"\nx,5,6\n", ":4: m is \"x\""},
    };
    assert_refuses(cases, JG_COUNT(cases));
    cr_assert_eq(read_bytes("\xff\xfem\0,\0n\0,\0k\0", 12), JITGEMM_INVALID_ARGUMENT);
    assert_contains(error.message, "not UTF-8");
    cr_assert_eq(jg_shapes_read(&shapes, scratch_path(""), NULL, &error), JITGEMM_INVALID_ARGUMENT);
    assert_contains(error.message, "config.json: No such file");
}

Test(shapes, a_spreadsheets_error_in_any_language_is_no_comment) {
    static const char *const cells[] = {"#SPILL!",       "#NULL!",   "#ERROR!",     "#CALC!",         "#N/A",
                                        "#NV",           "#WERT!",   "#NOM?",       "#Name?",         "#SAKNAS",
                                        "#GETTING_DATA", "########", "#\u00a1REF!", "#\u041d/\u0414", "#N/A Field"};
    for (int index = 0; index < JG_COUNT(cells); ++index) {
        char texts[3][64], message[48];
        snprintf(texts[0], sizeof texts[0], "m,n,k\n%s,64,128\n8,8,8\n", cells[index]);
        snprintf(texts[1], sizeof texts[1], "m;n;k\n\"%s\";64;128\n", cells[index]);
        snprintf(texts[2], sizeof texts[2], "m\tn\tk\n %s\t#NV\t####\n", cells[index]);
        snprintf(message, sizeof message, ":2: m is \"%s\"", cells[index]);
        assert_refuses((const char *const[][2]){{texts[0], message}, {texts[1], message}, {texts[2], message}}, 3);
    }
    static const char *const cases[][2] = {
        {"m,n,k\n#SPILL!,,\n", ":2: the row has no cell but \"#SPILL!\""},
        {"name,m,n,k\n#SPILL!\n", ":2: the row has no cell but \"#SPILL!\""},
        {"m,n,k,note\n#REF!,2,3,\"a\nb\"\n", ":2: m is \"#REF!\""},
    };
    assert_refuses(cases, JG_COUNT(cases));
}

Test(shapes, what_may_be_a_lost_row_or_header_is_named) {
    static const char *const cases[][2] = {
        {"name,m,n,k\n#QKV,8,8,8\nx,1,2,3\n", ":2: skipping the row that starts with \"#QKV\""},
        {"id,m,n,k\n#1,8,8,8\n# 2,9,9,9\nx,1,2,3\n", ":2: skipping the row that starts with \"#1\""},
        {"m,n,k\n#Fehler,8,8\n1,2,3\n", ":2: skipping the row that starts with \"#Fehler\""},
        {"8,8,8\n9,9,9\nm,n,k\n1,2,3\n", ":1: skipping 2 lines"},
        {"m,n,k\n# k,n,m\n1,2,3\n", ":2: skipping a comment that names other columns"},
        {"m,n,k,a\n1,2,3\nm,n,k,dtpye\n", "ignoring the columns dtpye"},
    };
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        assert_reads_as(cases[index][0], HEADER "\n1,2,3,1,rcr,bf16,bf16\n");
        assert_contains(warnings, cases[index][1]);
    }
    assert_reads_as("Shapes of 2024, part 2\nsep=,\n#8,8,8\nm,n,k\n# m,n,k\n1,2,3\n",
                    HEADER "\n1,2,3,1,rcr,bf16,bf16\n");
    cr_assert_str_empty(warnings);
}

Test(shapes, a_number_with_an_exponent_is_exact_or_refused) {
    static const int sizes[] = {7, 100, 768, 4096, 32000, 50257, 128256, 1048576};
    for (const int *size = sizes; size < sizes + JG_COUNT(sizes); ++size) {
        for (int decimals = 0; decimals < 9; ++decimals) {
            char text[64];
            snprintf(text, sizeof text, "m,n,k\n1,%.*E,1\n", decimals, (double)*size);
            if (decimals + 1 >= snprintf(NULL, 0, "%d", *size))
                cr_assert(read_text(text) == JITGEMM_OK && shapes.items[0].key.n == *size, "%s", text);
            else
                assert_refuses((const char *const[][2]){{text, "may have rounded it"}}, 1);
        }
    }
    static const char *const cases[][2] = {
        {"m;n;k\n1;5,03E+04;1\n", "may have rounded it"},
        {"m,n,k\n1,5.03e4,1\n", "may have rounded it"},
        {"m,n,k,lda\n1,1,8,1.3e+05\n", ":2: lda is \"1.3e+05\""},
    };
    assert_refuses(cases, JG_COUNT(cases));
}

Test(shapes, messages_have_no_control_characters) {
    static const char *const cases[][2] = {
        {"m,n,k\n\033[2J\u00e9,1,1\n", "m is \"\\x1b[2J\u00e9\""},
        {"m,n,k\n\"1\n\xc2\x9b\x7f\",1,1\n", "m is \"1\\x0a\\xc2\\x9b\\x7f\""},
        {"{\"model_type\": \"\\u001b[2J\"}", "\"\\x1b[2J\""},
    };
    assert_refuses(cases, JG_COUNT(cases));
    cr_assert_eq(read_text("m,n,k,\033]0;x\a\nGemmTunableOp_\b_TN,tn_8_8_8\n"), JITGEMM_OK);
    assert_contains(warnings, "the columns \\x1b]0;x\\x07\n");
    assert_contains(warnings, "the type \\x08,");
}

static jitgemm_status read_repeated(const char *start, const char *part, int count) {
    char *text = malloc(strlen(start) + strlen(part) * (size_t)count + 1);
    char *end = stpcpy(text, start);
    while (count-- > 0) end = stpcpy(end, part);
    const jitgemm_status status = read_bytes(text, (size_t)(end - text));
    free(text);
    return status;
}

Test(shapes, the_limits_hold_exactly) {
    cr_assert_eq(read_repeated("m,n,k,note\n1,2,3,", "x", JG_SHAPES_MAX_LINE_BYTES - 6), JITGEMM_OK);
    cr_assert_eq(read_repeated("m,n,k,note\n1,2,3,", "x", JG_SHAPES_MAX_LINE_BYTES - 5), JITGEMM_INVALID_ARGUMENT);
    assert_contains(error.message, ":2: the line is longer than 1 MiB");
    cr_assert_eq(read_repeated("m,n,k\n1,2,3", ",", JG_SHAPES_MAX_LINE_BYTES - 5), JITGEMM_OK);
    cr_assert_eq(read_repeated("m,n,k\n\"", "x\n", JG_SHAPES_MAX_LINE_BYTES), JITGEMM_INVALID_ARGUMENT);
    assert_contains(error.message, ":2: a quote is not closed within 1 MiB");
    cr_assert_eq(read_repeated("m,n,k\n", "1,2,3\n", JG_SHAPES_MAX_COUNT + 1), JITGEMM_OK);
    cr_assert_eq(shapes.count, 1);
}

Test(shapes, line_breaks_are_counted_across_blocks) {
    cr_assert_eq(read_repeated("m,n,k\r\n", "\ufeff1,2,30\r\n", 100000), JITGEMM_OK, "%s", error.message);
    cr_assert_eq(shapes.count, 1);
    FILE *file = fopen(scratch_path("list.csv"), "a");
    fputs("x,2,3", file);
    fclose(file);
    cr_assert_eq(read_path(scratch_path("list.csv")), JITGEMM_INVALID_ARGUMENT);
    assert_contains(error.message, ":100002: m is \"x\"");
}

Test(shapes, repeats_and_twins_are_dropped_in_order) {
    const char *text = "m,n,k,layout\n32,8,8\n16,8,8,rcc\n32,8,8\n8,16,8,rcr\n8,8,8\n8,32,8,rcc\n";
    cr_assert(!read_bytes(text, strlen(text)) && shapes.count == 3);
    cr_assert_str_eq(written(), HEADER "\n32,8,8,1,rcr,bf16,bf16\n16,8,8,1,rcc,bf16,bf16\n8,8,8,1,rcr,bf16,bf16\n");
}

Test(shapes, a_label_column_is_kept) {
    shapes.label_column = "suite";
    const char *text = "Suite,m,n,k\nlarge,1,2,3\n,1,2,3\n";
    cr_assert(!read_bytes(text, strlen(text)) && shapes.count == 2);
    cr_assert_str_eq(shapes.items[0].label, "large");
    cr_assert_str_empty(shapes.items[1].label);
}

Test(shapes, sizes_are_told_from_file_names) {
    cr_assert(jg_shapes_is_sizes("1x2X3") && jg_shapes_is_sizes("64x64") && jg_shapes_is_sizes("1x-2x3"));
    cr_assert(!jg_shapes_is_sizes("8x7b.csv") && !jg_shapes_is_sizes("-") && !jg_shapes_is_sizes("2024"));
    cr_assert_eq(jg_shapes_parse(&shapes, "1x2X3", NULL, &error), JITGEMM_OK);
    for (const char *const *bad = (const char *const[]){"1x2", "1x2x3x4", "1xx3", "1x-2x3", "1x2x", NULL}; *bad;
         ++bad) {
        cr_assert_eq(jg_shapes_parse(&shapes, *bad, NULL, &error), JITGEMM_INVALID_ARGUMENT, "%s", *bad);
        assert_contains(error.message, *bad);
    }
    cr_assert_str_eq(written(), HEADER "\n1,2,3,1,rcr,bf16,bf16\n");
}

Test(shapes, fusions_have_defaults_and_other_spellings) {
    assert_reads_as(
        "m,n,k,type,out,bias,activation,c_type\n8,16,16,f16xi4,,,Swish,half\n8,16,16,e4m3,e5m2,row,gelu,f32\n",
        HEADER ",bias,bias_type,activation,c_type,scale_b\n8,16,16,1,rcr,f16xi4,f16,none,,silu,,1x128\n"
               "8,16,16,1,rcr,e4m3,e5m2,row,bf16,gelu_erf,f32,none\n");
}

Test(shapes, a_gate_and_groups_decide_alignments_and_spans) {
    const char text[] = "m,n,k,batch,layout,gated,grouped\n8,12,8,1,rrr,1,0\n1,8,3,4,rcr,0,1\n1e8,8,64,1000,rcr,0,1\n";
    cr_assert_eq(read_bytes(text, strlen(text)), JITGEMM_OK, "%s", error.message);
    cr_assert_eq(shapes.items[0].key.formats[JG_B].align_bytes, 8, "the up projection starts 24 bytes into a row");
    cr_assert_eq(shapes.items[1].key.formats[JG_A].align_bytes, 16, "a single row has no stride");
}

Test(shapes, a_bad_fusion_is_refused_with_its_cause) {
    static const char *const cases[][2] = {
        {"m,n,k,activation\n1,1,1,tanh\n", "activation is \"tanh\", but must be none, relu,"},
        {"m,n,k,scale_b\n1,1,1,1x48\n", "scale_b is \"1x48\""},
        {"m,n,k,c_type\n1,1,1,text\n", "c_type is \"text\""},
        {"m,n,k,gated\n1,1,1,2\n", "gated is \"2\", but must be 0 or 1"},
        {"m,n,k,type,layout\n1,1,1,bf16xi4,rrr\n", "the layout must have c for B"},
        {"m,n,k,type,ldb\n1,1,1,bf16xi4,256\n", "ldb is \"256\", but must be empty for packed weights"},
        {"m,n,k,type,align_b\n1,1,1,bf16xi4,8\n", "align_b is \"8\""},
    };
    assert_refuses(cases, JG_COUNT(cases));
}

static jg_key random_key(unsigned *seed) {
    jg_key key = {.m = rand_r(seed) % 40, .n = rand_r(seed) % 40, .k = rand_r(seed) % 40, .batch = rand_r(seed) % 3};
    key.math = rand_r(seed) % 4 ? JITGEMM_MATH_DEFAULT : JITGEMM_MATH_TF32 + rand_r(seed) % 4;
    key.reproducible = rand_r(seed) % 2;
    for (int operand = 0; operand < JG_MATRICES; ++operand) {
        const jitgemm_type type = key.math == JITGEMM_MATH_TF32 ? JITGEMM_F32 : 1 + rand_r(seed) % JITGEMM_I32;
        key.formats[operand] = (jg_format){.type = type, .order = 1 + rand_r(seed) % 2};
    }
    if (jg_key_is_packed(&key, JG_B)) key.formats[JG_B].order = JITGEMM_COL_MAJOR;
    key.fusions[JG_A] = (jg_fusion){.scaling = rand_r(seed) % 7, .is_grouped = rand_r(seed) % 2};
    key.fusions[JG_B] = (jg_fusion){.scaling = rand_r(seed) % 7, .is_gated = rand_r(seed) % 2};
    for (jg_operand operand = 0; operand < JG_MATRICES; ++operand) {
        const int offset = (int)jg_max(jg_type_bytes(key.formats[operand].type), 1 << rand_r(seed) % 5);
        const jg_storage storage = {.address = jg_key_is_packed(&key, operand) ? 0 : offset};
        key.formats[operand].align_bytes = jg_storage_align_bytes(&key, operand, &storage);
    }
    key.activation = rand_r(seed) % 5;
    key.c_type = rand_r(seed) % JITGEMM_I32;
    if (key.c_type == key.formats[JG_D].type) key.c_type = 0;
    key.device_factors = rand_r(seed) % 2;
    key.bias_axis = rand_r(seed) % 3;
    key.bias_type = key.bias_axis ? 1 + rand_r(seed) % JITGEMM_I32 : 0;
    return key;
}

Test(shapes, any_key_that_is_written_reads_back) {
    static jg_shape items[2000];
    unsigned seed = 1;
    for (int index = 0; index < JG_COUNT(items); ++index) items[index].key = random_key(&seed);
    shapes.items = items;
    shapes.count = JG_COUNT(items);
    const char *text = written();
    shapes.items = NULL;
    cr_assert_eq(read_bytes(text, strlen(text)), JITGEMM_OK, "%s", error.message);
    cr_assert_eq(shapes.count, JG_COUNT(items));
    cr_assert_arr_eq(shapes.items, items, sizeof items);
}

Test(shapes, a_damaged_list_is_read_or_refused_with_a_place) {
    const char original[] = "# list\nm,n,k,type,lda,note\n16,\"4,096\",64,u8xi8,64,\"a\nb\"\r\n1,2,3,half,,\n";
    const char damage[] = "\",;\t\r\n#x09 .\xef\xc2";
    unsigned seed = 1;
    for (int round = 0; round < 1000; ++round) {
        char text[sizeof original];
        memcpy(text, original, sizeof text);
        for (int edit = 0; edit < 3; ++edit) text[rand_r(&seed) % sizeof text] = damage[rand_r(&seed) % sizeof damage];
        const jitgemm_status status = read_bytes(text, sizeof text - 1);
        cr_assert(status == JITGEMM_OK || (status == JITGEMM_INVALID_ARGUMENT && strstr(error.message, "list.csv:")));
    }
}
