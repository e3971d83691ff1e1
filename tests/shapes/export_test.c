/* Choices as text. */
#include "scratch/scratch.h"
#include "shapes/export.h"

#include <criterion/criterion.h>
#include <string.h>

#define START                                                                                                          \
    "# jitgemm choices format 1\n"                                                                                     \
    "m,n,k,batch,layout,type,out,align_a,align_b,align_d,bias,bias_type,"                                              \
    "activation,c_type,scale_a,scale_b,device_factors,gated,grouped,reproducible,"                                     \
    "device,arch,state,effort,search_version,time_us,kernel,fallback\n"
#define END "# end of choices\n"
#define UNFUSED "16,16,16,none,,none,,none,none,0,0,0,0,"
#define KEY "8,16,32,1,rcr,bf16,bf16," UNFUSED
#define ROW KEY "GPU,sm_90a,measured,default,1,2.5,hopper tile_n=8 stages=4,portable\n"

static jg_error error;

TestSuite(exported, .init = scratch_create, .fini = scratch_remove);

static jitgemm_status write_again(void *file, const jg_export_row *row, jg_error *unused) {
    (void)unused;
    jg_export_write_row(file, row);
    return JITGEMM_OK;
}

/* Reads the text, and writes what it holds to copy.csv. */
static jitgemm_status copy(const char *text, size_t bytes) {
    FILE *file = fopen(scratch_path("copy.csv"), "w");
    jg_export_write_start(file);
    const jitgemm_status status = jg_export_read(scratch_write("choices.csv", text, bytes), write_again, file, &error);
    jg_export_write_end(file);
    fclose(file);
    return status;
}

static void assert_reads_as(const char *text, const char *clean) {
    cr_assert_eq(copy(text, strlen(text)), JITGEMM_OK, "%s\n%s", text, error.message);
    cr_assert_str_eq(scratch_read("copy.csv", NULL), clean);
}

Test(exported, what_is_written_reads_back) {
    const char *text = START ROW
        "1,2,3,4,ccc,e4m3xe5m2fast,f32,1,2,4,row,f32,relu,f16,tensor,channel,1,0,0,1,"
        "\"A, \"\"B\"\"\",sm_89,pinned,,0,,portable,\n"
        "9,8,7,6,rcr,f16xu4,f16,2,16,16,none,,silu,,none,1x32,0,1,1,0,GPU,sm_80,estimated,,1,,portable,\n" END;
    assert_reads_as(text, text);
}

Test(exported, a_file_may_be_annotated_joined_or_saved_by_a_spreadsheet) {
    assert_reads_as("\ufeff# Bob's 5\" model\n" START "\n# a note\n" ROW END START ROW "# end of choices",
                    START ROW ROW END);
    assert_reads_as(START ",,,\r\n" KEY
                          "\"GPU\",sm_90a,Measured,default,1,2.50,\"hopper,tile_n=8,stages=4\",portable\r\n"
                          "\"# end of choices\",,,\r\n",
                    START ROW END);
}

Test(exported, a_bad_file_is_refused_with_its_line_and_cause) {
    static const char *const cases[][2] = {
        {"", ":1: empty"},
        {"m,n,k\n1,2,3\n", ":1: not an export"},
        {"# jitgemm choices format 2\n", ":1: the format is \"2\""},
        {"# jitgemm choices format 1\nm,n,k\n", ":2: the header must be m,n,k,batch"},
        {START ROW START ROW END, ":4: the choices above are cut short"},
        {START END ROW, ":4: a row follows"},
        {START "<<<<<<< HEAD\n" ROW END, ":3: the row has 1 cells, but the header has 28"},
        {START "8,16,32,1,rcr,,bf16," UNFUSED "G,sm_80,pinned,,1,,portable,\n" END, ":3: type is missing"},
        {START KEY ",sm_80,pinned,,1,,portable,\n" END, ":3: device is \"\""},
        {START KEY "G,sm_80,guessed,,1,,portable,\n" END, ":3: state is \"guessed\""},
        {START KEY "G,sm_80,pinned,some,1,,portable,\n" END, ":3: effort is \"some\""},
        {START KEY "G,sm_80,pinned,,-1,,portable,\n" END, ":3: search_version is \"-1\""},
        {START KEY "G,sm_80,pinned,,1,nan,portable,\n" END, ":3: time_us is \"nan\""},
        {START KEY "G,sm_80,pinned,,1,,swap=1,\n" END, ":3: kernel is \"swap=1\""},
        {START KEY "G,sm_80,pinned,,1,,portable,portable swap=x\n" END, ":3: in fallback, 'swap=x'"},
    };
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        cr_assert_eq(copy(cases[index][0], strlen(cases[index][0])), JITGEMM_INVALID_ARGUMENT, "%s", cases[index][0]);
        assert_contains(error.message, "choices.csv:");
        assert_contains(error.message, cases[index][1]);
    }
}

Test(exported, a_file_that_is_cut_anywhere_is_refused) {
    const char text[] = START ROW ROW END;
    for (size_t bytes = 0; bytes < strlen(text) - 1; ++bytes)
        cr_assert_eq(copy(text, bytes), JITGEMM_INVALID_ARGUMENT, "%.*s", (int)bytes, text);
}
