/* The type of each layer of a quantized model. */
#include "reading.h"

#include <sys/stat.h>

/* As outputs x inputs: q, k and v fused are 768x128, the attention's output 128x512, gate and up fused 1280x128, down
 * 128x640, and the head 1000x128. */
#define SIZES                                                                                                          \
    "\"hidden_size\": 128, \"num_attention_heads\": 4, \"num_key_value_heads\": 1, \"head_dim\": 128, "                \
    "\"intermediate_size\": 640, \"vocab_size\": 1000, \"num_hidden_layers\": 12"
#define LLAMA(more) "{\"model_type\": \"llama\", \"dtype\": \"float16\", " SIZES more "}"
#define QUANTIZED(members) LLAMA(", \"quantization_config\": {" members "}")
#define METHOD(name, more) QUANTIZED("\"quant_method\": \"" name "\"" more)
#define GROUP(name, targets, weights, inputs)                                                                          \
    "\"" name "\": {\"targets\": [" targets "], \"weights\": {" weights "}, \"input_activations\": " inputs "}"
#define COMPRESSED(groups) METHOD("compressed-tensors", ", \"ignore\": [\"lm_head\"], \"config_groups\": {" groups "}")
#define LINEAR(weights, inputs) COMPRESSED(GROUP("group_0", "\"Linear\"", weights, inputs))
#define FP8 "\"num_bits\": 8, \"type\": \"float\""

static void set_up(void) {
    scratch_create();
    defaults.workload.tokens = "5";
}

TestSuite(quantized, .init = set_up, .fini = reading_tear_down);

/* The types and scales in which a weight of these sizes is listed, each followed by a space. */
static const char *precisions_of(int64_t outputs, int64_t inputs) {
    static char text[256];
    text[0] = '\0';
    for (const jg_shape *shape = shapes.items; shape < shapes.items + shapes.count; ++shape) {
        if (shape->key.n != outputs || shape->key.k != inputs || jg_key_is_grouped(&shape->key)) continue;
        const jg_key_cells cells = jg_key_spell(&shape->key);
        char *end = strchr(text, '\0');
        end += sprintf(end, "%s>%s", cells.text[JG_COLUMN_TYPE], cells.text[JG_COLUMN_OUT]);
        if (shape->key.fusions[JG_B].scaling)
            end += sprintf(end, ",%s,%s", cells.text[JG_COLUMN_SCALE_A], cells.text[JG_COLUMN_SCALE_B]);
        sprintf(end, " ");
    }
    return text;
}

static void assert_precisions(int64_t outputs, int64_t inputs, const char *expected, const char *context) {
    const char *found = precisions_of(outputs, inputs);
    cr_assert_str_eq(found, expected, "%s\ngave \"%s\" for %dx%d", context, found, (int)outputs, (int)inputs);
}

#define NVFP4 "\"num_bits\": 4, \"type\": \"float\", \"strategy\": \"tensor_group\", \"group_size\": 16"

Test(quantized, gpt_oss_has_mxfp4_and_biases_in_its_experts_alone) {
    cr_assert_eq(read_text("{\"model_type\": \"gpt_oss\", \"hidden_size\": 96, \"intermediate_size\": 160,"
                           " \"num_attention_heads\": 2, \"num_local_experts\": 8, \"vocab_size\": 1000, \"dtype\":"
                           " \"bfloat16\", \"quantization_config\": {\"quant_method\": \"mxfp4\"}}"),
                 JITGEMM_OK, "%s", error.message);
    int grouped = 0;
    for (const jg_shape *shape = shapes.items; shape < shapes.items + shapes.count; ++shape) {
        const jg_key *key = &shape->key;
        grouped += jg_key_is_grouped(key);
        cr_expect_eq(key->formats[JG_B].type, jg_key_is_grouped(key) ? JITGEMM_E2M1 : JITGEMM_BF16);
        cr_expect_eq(key->bias_type, key->n == 1000 ? 0 : JITGEMM_BF16);
        cr_expect(!jg_key_is_gated(key) && key->m == (jg_key_is_grouped(key) ? 20 : 5));
    }
    cr_expect_eq(grouped, 2);
}

Test(quantized, a_format_may_be_typed_by_its_name) {
    cr_assert_eq(read_text("m,n,k,type,scale_b\n1,8,16,bf16xNVFP4\n1,8,32,halfxmxfp4\n1,8,48,e4m3xnvfp4fast\n"),
                 JITGEMM_OK, "%s", error.message);
    assert_precisions(8, 16, "bf16xe2m1>bf16,none,1x16 ", "NVFP4");
    assert_precisions(8, 32, "f16xe2m1>f16,none,1x32 ", "MXFP4");
    assert_precisions(8, 48, "e4m3xe2m1fast>bf16,none,1x16 ", "a math mode");
    cr_assert_eq(read_text("m,n,k,type,scale_b\n1,8,16,bf16xnvfp4,1x32\n"), JITGEMM_INVALID_ARGUMENT);
    cr_expect(strstr(error.message, "whose scales are of 1x16, but scale_b is 1x32"), "%s", error.message);
}

Test(quantized, each_method_has_its_type_and_spares_the_head) {
    static const char *const cases[][2] = {
        {METHOD("fp8", ", \"activation_scheme\": \"static\""), "e4m3>f16,tensor,tensor "},
        {METHOD("fp8", ", \"weight_block_size\": [128, 128.0]"), "e4m3>f16,1x128,128x128 "},
        {METHOD("fbgemm_fp8", ""), "e4m3>f16,channel,channel "},
        {METHOD("AWQ", ", \"bits\": 4, \"group_size\": 64, \"modules_to_not_convert\": null"), "f16xu4>f16,none,1x64 "},
        {METHOD("gptq", ", \"bits\": 8, \"group_size\": -1, \"lm_head\": false"), "f16xu8>f16,none,channel "},
        {METHOD("modelopt", ", \"quant_algo\": \"FP8_PER_CHANNEL_PER_TOKEN\""), "e4m3>f16,channel,channel "},
        {QUANTIZED("\"quant_algo\": \"W4A16_AWQ\", \"group_size\": 32"), "f16xi4>f16,none,1x32 "},
        {LINEAR(FP8 ", \"strategy\": \"channel\"", "{" FP8 ", \"strategy\": \"token\"}"), "e4m3>f16,channel,channel "},
        {LINEAR(FP8 ", \"strategy\": \"block\", \"block_structure\": [128, 128]", "{" FP8 ", \"group_size\": 128}"),
         "e4m3>f16,1x128,128x128 "},
        {LINEAR("\"strategy\": \"channel\"", "{\"num_bits\": 8}"), "i8>f16,tensor,channel "},
        {LINEAR("\"num_bits\": 4, \"strategy\": \"group\", \"group_size\": 128", "null"), "f16xi4>f16,none,1x128 "},
        {METHOD("modelopt", ", \"quant_algo\": \"NVFP4\", \"group_size\": 16"), "f16xe2m1>f16,none,1x16 "},
        {METHOD("modelopt", ", \"quant_algo\": \"W4A8_AWQ\""), "e4m3xi4>f16,tensor,1x128 "},
        {LINEAR("\"num_bits\": 4, \"group_size\": 128", "{\"strategy\": \"token\"}"), "i8xi4>f16,channel,1x128 "},
        {LINEAR(NVFP4, "{" NVFP4 "}"), "f16xe2m1>f16,none,1x16 "},
        {LINEAR("\"num_bits\": 4, \"type\": \"float\", \"group_size\": 32", "null"), "f16xe2m1>f16,none,1x32 "},
        {LINEAR(FP8 ", \"strategy\": \"channel\"", "null"), "f16xe4m3>f16,none,channel "},
        {METHOD("compressed-tensors", ", \"kv_cache_scheme\": {" FP8 "}"), "f16>f16 "},
        {LLAMA(", \"quantization_config\": null"), "f16>f16 "},
    };
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        cr_assert_eq(read_text(cases[index][0]), JITGEMM_OK, "%s\n%s", cases[index][0], error.message);
        assert_precisions(768, 128, cases[index][1], cases[index][0]);
        assert_precisions(128, 640, cases[index][1], cases[index][0]);
        assert_precisions(1000, 128, "f16>f16 ", cases[index][0]);
        cr_assert_str_empty(warnings);
    }
}

#define PLAIN "f16>f16 "
#define SCALED "e4m3>f16,tensor,tensor "

Test(quantized, exemptions_pick_whole_parts_of_names) {
    /* The patterns, and the precisions of qkv, gate and up as one, and down. */
    static const char *const cases[][4] = {
        {"\"gate\", \"model.layers.0.mlp.gate\", \"*.mlp.gate.*\", \"re:.*mlp.gate$\"", SCALED, SCALED, SCALED},
        {"\"visual\", \"model.layers.12\", \"re:mlp\", \"vision.model.layers.0.mlp\"", SCALED, SCALED, SCALED},
        {"\"down_proj\"", SCALED, SCALED, PLAIN},
        {"\"model.layers.1.\"", PLAIN SCALED, PLAIN SCALED, PLAIN SCALED},
        {"\"model.layers.3.mlp.down_proj\"", SCALED, SCALED, PLAIN SCALED},
        {"\"self_attn\"", PLAIN, SCALED, SCALED},
        {"\"qkv_proj\"", PLAIN, SCALED, SCALED},
        {"\"k_proj\"", "", SCALED, SCALED},
        {"\"model.layers.*.mlp*\"", SCALED, PLAIN, PLAIN},
        {"\"re:model\\\\.layers\\\\.\\\\d+\\\\..*?(?:gate|up)_proj\"", SCALED, PLAIN, SCALED},
        {"\"re:.*layers.1[\\\\d]\\\\.self_attn\"", PLAIN SCALED, SCALED, SCALED},
    };
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        char text[1024];
        snprintf(text, sizeof text, METHOD("fp8", ", \"modules_to_not_convert\": [%s]"), cases[index][0]);
        cr_assert_eq(read_text(text), JITGEMM_OK, "%s\n%s", text, error.message);
        assert_precisions(768, 128, cases[index][1], text);
        assert_precisions(1280, 128, cases[index][2], text);
        assert_precisions(128, 640, cases[index][3], text);
    }
}

Test(quantized, layers_may_be_picked_for_types_of_their_own) {
    const char *text = COMPRESSED(GROUP("a.b", "\"re:.*down_proj\"", "\"strategy\": \"channel\"",
                                        "null") ", " GROUP("group_1", "\"Linear\"", FP8, "{" FP8 "}"));
    cr_assert_eq(read_text(text), JITGEMM_OK, "%s", error.message);
    assert_precisions(768, 128, SCALED, text);
    assert_precisions(128, 640, "f16xi8>f16,none,channel ", text);

    text = METHOD("gptq", ", \"lm_head\": true, \"dynamic\": {\"-:.*o_proj\": {}}, "
                          "\"modules_in_block_to_quantize\": [[\"self_attn.o_proj\"], [\"mlp.down_proj\"]]");
    cr_assert_eq(read_text(text), JITGEMM_OK, "%s", error.message);
    assert_precisions(768, 128, PLAIN, text);
    assert_precisions(128, 512, PLAIN, text);
    assert_precisions(128, 640, "f16xu4>f16,none,1x128 ", text);
    assert_precisions(1000, 128, "f16xu4>f16,none,1x128 ", text);
}

Test(quantized, a_nested_mixture_keeps_its_router_and_its_exempt_dense_block) {
    const char *text =
        "{\"dtype\": \"float16\", \"quantization_config\": {\"quant_method\": \"fp8\", \"ignored_layers\": "
        "[\"model.language_model.layers.0.mlp\"]}, \"text_config\": {\"model_type\": \"qwen3_vl_moe_text\", " SIZES
        ", \"num_experts\": 6, \"moe_intermediate_size\": 48, \"mlp_only_layers\": [0]}}";
    cr_assert_eq(read_text(text), JITGEMM_OK, "%s", error.message);
    assert_precisions(6, 128, PLAIN, text);
    assert_precisions(128, 640, PLAIN, text);
    assert_precisions(128, 48, SCALED, text);
    assert_contains(written(), "\n20,48,128,6,rcr,e4m3,f16,silu,tensor,tensor,1,1\n");
}

Test(quantized, a_folder_has_its_config_and_nvidias_file_beside_it) {
    mkdir(scratch_path("model"), 0700);
    const char *config = scratch_write_text("model/config.json", LLAMA(""));
    static const char *const cases[][2] = {
        {"{\"quantization\": {\"quant_algo\": \"FP8\", \"exclude_modules\": [\"lm_head\"]}}", SCALED},
        {"{\"quant_algo\": \"FP8\", \"exclude_modules\": [\"model.layers.0*\"]}", PLAIN SCALED},
        {"{\"quantization\": {\"quant_algo\": null, \"kv_cache_quant_algo\": \"FP8\"}}", PLAIN},
    };
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        scratch_write_text("model/hf_quant_config.json", cases[index][0]);
        for (int form = 0; form < 2; ++form) {
            cr_assert_eq(read_path(form ? config : scratch_path("model")), JITGEMM_OK, "%s", error.message);
            assert_precisions(128, 640, cases[index][1], cases[index][0]);
        }
    }
    static const char *const refused[][2] = {
        {"{\"quantization\": {\"quant_algo\": \"MXINT8\"}}",
         "hf_quant_config.json:1: the model is quantized as MXINT8"},
        {"{\"quantization\": ", "hf_quant_config.json:1: malformed JSON"},
        {"", "hf_quant_config.json:1: malformed JSON"},
        {"{}", "names no quant_method or quant_algo"},
    };
    for (int index = 0; index < JG_COUNT(refused); ++index) {
        scratch_write_text("model/hf_quant_config.json", refused[index][0]);
        cr_assert_eq(read_path(scratch_path("model/")), JITGEMM_INVALID_ARGUMENT, "%s", refused[index][0]);
        assert_contains(error.message, refused[index][1]);
    }
}

Test(quantized, a_format_that_we_lack_is_refused_by_name) {
    static const char *const cases[][2] = {
        {METHOD("mxfp4", ""), "quantized as mxfp4, but has no experts"},
        {METHOD("bitsandbytes", ""),
         "as bitsandbytes, which jitgemm lacks: give the type that you run it in with --type"},
        {METHOD("modelopt", ", \"quant_algo\": \"W2A16\""), "quantized as W2A16"},
        {METHOD("gptq", ", \"bits\": 3"), "gptq (3 bits"},
        {METHOD("gptq", ", \"dynamic\": {\"+:.*mlp\": {\"bits\": 8}}"), "gptq with dynamic settings"},
        {METHOD("awq", ", \"group_size\": 256"), "awq (4 bits, scales by 1x256)"},
        {METHOD("fp8", ", \"weight_block_size\": [1, 32]"), "fp8 (e4m3, scales by 1x32)"},
        {LINEAR("\"num_bits\": 4, \"type\": \"float\", \"strategy\": \"tensor_group\"", "null"), "e2m1 weights"},
        {LINEAR("\"num_bits\": 4, \"group_size\": 128", "{\"num_bits\": 4}"), "and int4 activations"},
        {METHOD("compressed-tensors", ", \"sparsity_config\": {\"format\": \"sparse-24-bitmask\"}"), "sparse-24"},
        {METHOD("compressed-tensors", ""), "has no config_groups"},
        {METHOD("fp8", ", \"ignore\": [\"re:(?!.*mlp).*\"]"), "the regular expression \"(?!.*mlp).*\""},
    };
    assert_refuses(cases, JG_COUNT(cases));
}

Test(quantized, options_replace_what_the_config_tells) {
    defaults.cells[JG_COLUMN_SCALE_A] = "channel";
    cr_assert_eq(read_text(METHOD("fp8", "")), JITGEMM_OK, "%s", error.message);
    assert_precisions(128, 640, "e4m3>f16,channel,tensor ", "--scale-a");
    assert_precisions(1000, 128, PLAIN, "--scale-a");
    defaults.cells[JG_COLUMN_SCALE_A] = NULL;
    defaults.cells[JG_COLUMN_TYPE] = "bf16xi4";
    cr_assert_eq(read_text(METHOD("mxfp4", "")), JITGEMM_OK, "%s", error.message);
    assert_precisions(1000, 128, "bf16xi4>bf16,none,1x128 ", "--type");
}

Test(quantized, a_guessed_type_is_named) {
    static const char *const cases[][3] = {
        {"{\"model_type\": \"llama\", " SIZES "}", "bf16>bf16 ",
         "guessing the type bf16, since the config has no dtype"},
        {"{\"model_type\": \"llama\", \"dtype\": \"auto\", " SIZES "}", "bf16>bf16 ", "guessing the type bf16"},
        {"{\"model_type\": \"llama\", \"dtype\": \"float32\", \"quantization_config\": {\"quant_method\": "
         "\"awq\"}, " SIZES "}",
         "bf16xu4>bf16,none,1x128 ", "is not run in its dtype, float32"},
    };
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        cr_assert_eq(read_text(cases[index][0]), JITGEMM_OK, "%s", error.message);
        assert_precisions(128, 640, cases[index][1], cases[index][0]);
        assert_contains(warnings, cases[index][2]);
    }
}
