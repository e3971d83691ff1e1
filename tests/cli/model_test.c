/* Shapes from a model's config.json. */
#include "cli/shell.h"
#include "core/base.h"

#include <stdio.h>

#define SIZES "\"hidden_size\": 64, \"num_attention_heads\": 8, \"intermediate_size\": 176, \"vocab_size\": 1001"
#define MODEL(type, more) "{\n  \"model_type\": \"" type "\",\n" SIZES more "\n}\n"
#define GROUPED ", \"num_key_value_heads\": 2"
#define EXPERTS ", \"num_experts\": 6, \"moe_intermediate_size\": 24"
#define GPT2 "{\"model_type\":\"gpt2\",\"n_embd\":64,\"n_head\":8,\"n_inner\":null,\"vocab_size\":1001}"

TestSuite(model, .init = shell_open, .fini = scratch_remove);

static void run_on(const char *config, const char *options, int status) {
    char line[256];
    scratch_write_text("config.json", config);
    snprintf(line, sizeof line, "jitgemm shapes config.json %s", options);
    shell(status, line);
}

Test(model, each_architecture_has_its_layers) {
    /* Outputs x inputs, with + for a bias. */
    static const char *const cases[][3] = {
        {MODEL("llama", GROUPED), "1", "96x64 64x64 16x64 352x64 176x64 64x176 1001x64 "},
        {MODEL("llama", GROUPED), "4", "32x64 16x64 8x64 64x16 88x64 44x64 64x44 251x64 "},
        {MODEL("llama", ", \"mlp_bias\": true"), "2", "96x64 32x64 64x32 176x64+ 88x64+ 64x88+ 64x88 501x64 "},
        {MODEL("mistral", ", \"head_dim\": 4"), "1", "96x64 32x64 64x32 352x64 176x64 64x176 1001x64 "},
        {MODEL("mixtral", ", \"num_local_experts\": 6"), "1", "192x64 64x64 6x64 352x64 176x64 64x176 1001x64 "},
        {MODEL("qwen2", GROUPED), "1", "96x64+ 64x64+ 16x64+ 64x64 352x64 176x64 64x176 1001x64 "},
        {MODEL("qwen2_moe", EXPERTS ", \"shared_expert_intermediate_size\": 40"), "1",
         "192x64+ 64x64+ 64x64 6x64 48x64 24x64 64x24 1x64 80x64 40x64 64x40 1001x64 "},
        {MODEL("qwen3", GROUPED), "1", "1536x64 1024x64 256x64 64x1024 352x64 176x64 64x176 1001x64 "},
        {MODEL("qwen3_moe", EXPERTS ", \"mlp_only_layers\": []"), "2",
         "96x64 32x64 64x32 6x64 24x64 12x64 64x12 501x64 "},
        {MODEL("qwen3_moe", EXPERTS ", \"mlp_only_layers\": [0]"), "1",
         "192x64 64x64 352x64 176x64 64x176 6x64 48x64 24x64 64x24 1001x64 "},
        {MODEL("gemma", ", \"num_key_value_heads\": 1"), "2",
         "1536x64 1024x64 256x64 64x1024 176x64 88x64 64x88 501x64 "},
        {MODEL("gemma2", GROUPED ", \"head_dim\": 16, \"attention_bias\": true"), "1",
         "192x64+ 128x64+ 32x64+ 64x128+ 352x64 176x64 64x176 1001x64 "},
        {"{\"hidden_size\": 1, \"text_config\": {\"model_type\": \"gemma3_text\", \"hidden_size\": 64}}", "1",
         "4096x64 2048x64 1024x64 64x2048 18432x64 9216x64 64x9216 262208x64 "},
        {MODEL("phi", ", \"num_key_value_heads\": null"), "1", "192x64+ 64x64+ 176x64+ 64x176+ 1001x64+ "},
        {MODEL("phi3", ""), "1", "192x64 64x64 352x64 64x176 1001x64 "},
        {MODEL("bert", ""), "1", "192x64+ 64x64+ 176x64+ 64x176+ 1001x64+ "},
        {GPT2, "1", "192x64+ 64x64+ 256x64+ 64x256+ 1001x64 "},
    };
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        char options[192];
        snprintf(options, sizeof options,
                 "--tokens 5 --tensor-parallel %s | awk -F, '$1 == 5 {printf \"%%sx%%s%%s \", $2, $3, /column/ ? \"+\" "
                 ": \"\"}'",
                 cases[index][1]);
        run_on(cases[index][0], options, 0);
        cr_assert_str_eq(output, cases[index][2], "%s\ngave %s", cases[index][0], output);
    }
}

Test(model, experts_also_come_grouped_with_a_row_for_each_choice_of_a_token) {
    run_on(MODEL("qwen3_moe", EXPERTS ", \"num_experts_per_tok\": 3"),
           "--tokens 5 --tensor-parallel 2 --training | grep -E ',1,[01]$' | cut -d , -f 1-5,8-", 0);
    cr_assert_str_eq(output,
                     "15,24,64,6,rcr,none,0,1,0\n15,64,24,6,rrr,none,0,1,0\n15,12,64,6,rcr,silu,1,1,1\n"
                     "15,64,12,6,rcr,none,0,1,0\n15,12,64,6,rrr,none,0,1,0\n",
                     "%s", output);
    run_on(MODEL("mixtral", ", \"num_local_experts\": 4, \"hidden_act\": \" gelu_new \""), "--tokens 5", 0);
    assert_contains(output, "\n10,176,64,4,rcr,bf16,bf16,gelu_tanh,1,1,1\n");

    /* Without the gated product, where the library lacks it. */
    run_on(MODEL("mixtral", ", \"num_local_experts\": 4"), "--tokens 5 --type f32 | grep ^10,", 0);
    cr_assert_str_eq(output, "10,352,64,4,rcr,f32,f32,1\n10,64,176,4,rcr,f32,f32,1\n");
    run_on(MODEL("mixtral", ", \"num_local_experts\": 4, \"hidden_act\": \"mish\""), "--tokens 5 | grep -c ^10,", 0);
    cr_assert_str_eq(output, "2\n");
    assert_contains(messages, "hidden_act is \"mish\"");
}

Test(model, a_config_may_have_what_python_writes_and_blank_lines_above) {
    run_on("\n" MODEL("phi3", ", \"a\": [0.0, Infinity, -Infinity, NaN], \"b\": \"\\\" NaN \\\\\", \"c\": NaN"),
           "--tokens 5", 0);
    assert_contains(output, "\n5,192,64,1,rcr,bf16,bf16\n");
}

Test(model, a_range_is_its_ends_and_the_powers_of_two_between) {
    run_on(GPT2, "--tokens 1,48-300,64-64,2-4 | cut -d, -f1 | uniq | xargs", 0);
    cr_assert_str_eq(output, "m 1 48 64 128 256 300 2 4\n");
}

Test(model, training_adds_gradients_as_the_weights_are_stored) {
    run_on(MODEL("phi3", ", \"torch_dtype\": \"float16\""), "--tokens 5 --training", 0);
    assert_contains(output, "5,192,64,1,rcr,f16,f16\n5,64,192,1,rrr,f16,f16\n192,64,5,1,crr,f16,f16\n");
    run_on(GPT2, "--tokens 5 --training --type f16", 0);
    assert_contains(output,
                    "5,192,64,1,rrr,f16,f16,column,f16\n5,64,192,1,rcr,f16,f16,none,\n64,192,5,1,crr,f16,f16,none,\n");
    assert_contains(output, "5,1001,64,1,rcr,f16,f16,none,\n");
}

Test(model, a_bad_config_or_workload_is_refused_with_its_cause) {
    static const char *const cases[][3] = {
        {MODEL("mamba", ""), "--tokens 1", "config.json:1: the model type \"mamba\" is not one of: llama"},
        {"{}", "--tokens 1", "no model_type"},
        {"{\"model_type\": ", "--tokens 1", "malformed JSON"},
        {"{\"model_type\": \"llama\"}", "--tokens 1", "hidden_size is missing"},
        {MODEL("llama", ", \"head_dim\": 0"), "--tokens 1", "head_dim is \"0\""},
        {MODEL("llama", ", \"mlp_bias\": \"yes\""), "--tokens 1", "mlp_bias is \"yes\""},
        {MODEL("llama", ", \"quantization_config\": {}"), "--tokens 1", "quantized"},
        {MODEL("llama", ", \"head_dim\": NaN"), "--tokens 1", "head_dim is \"NaN\""},
        {MODEL("llama", ", \"dtype\": \"complex32\""), "--tokens 1", "dtype is \"complex32\""},
        {MODEL("llama", ", \"num_hidden_layers\": 1025"), "--tokens 1", "more than 1024 layers"},
        {MODEL("mamba", ""), "--tokens 1", "run it with CUBLASLT_LOG_LEVEL=2"},
        {GPT2, "", "--tokens 1,8,64-4096"},
        {GPT2, "--tokens 0", "--tokens is \"0\""},
        {GPT2, "--tokens 1,", "--tokens is \"1,\""},
        {GPT2, "--tokens 8-4", "--tokens is \"8-4\""},
        {GPT2, "--tokens 4k", "--tokens is \"4k\""},
        {GPT2, "--tokens 1 --tensor-parallel 3", "does not divide the 8 attention heads"},
        {"{draft}\nm,n,k\n1,2,3\n", "--training", "--training applies to a model's config.json"},
    };
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        run_on(cases[index][0], cases[index][1], 2);
        assert_contains(messages, cases[index][2]);
    }
    shell(2, "(echo {; yes) | jitgemm shapes - --tokens 1");
    assert_contains(messages, "longer than 1 MiB");
}
