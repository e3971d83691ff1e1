/* Choices as text. */
#include "scratch/scratch.h"
#include "shapes/export.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <stdlib.h>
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
static int format = 1; /* in which files are written */

TestSuite(exported, .init = scratch_create, .fini = scratch_remove);

static jitgemm_status write_again(void *file, const jg_export_row *row, jg_error *unused) {
    (void)unused;
    jg_export_write_row(file, format, row);
    return JITGEMM_OK;
}

/* Reads the text, and writes what it holds to copy.csv. */
static jitgemm_status copy(const char *text, size_t bytes) {
    FILE *file = fopen(scratch_path("copy.csv"), "w");
    jg_export_write_start(file, format);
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

#define START_2                                                                                                        \
    "# jitgemm choices format 2\n"                                                                                     \
    "m,n,k,batch,layout,type,out,align_a,align_b,align_d,bias,bias_type,"                                              \
    "activation,c_type,scale_a,scale_b,device_factors,gated,grouped,reproducible,addend,gathered,pointers,epilogue,"   \
    "device,arch,state,effort,search_version,time_us,kernel,fallback\n"
#define CHOICE ",GPU,sm_80,estimated,,2,,portable,\n"

Test(exported, format_2_has_addends_and_programs_and_may_be_joined_with_format_1) {
#define ROWS KEY "1,0,0," CHOICE KEY "0,0,0,\"t0 = exp(acc); min(t0, t0 * x0:row:f32)\"" CHOICE
    format = 2;
    assert_reads_as(START_2 ROWS END START KEY "GPU,sm_80,estimated,,2,,portable,\n" END,
                    START_2 ROWS KEY "0,0,0," CHOICE END);

    static const char *const damaged[][2] = {
        {START_2 KEY ",0,0," CHOICE END, ":3: addend is missing"},
        {START_2 KEY "0,0,0,exp(" CHOICE END, ":3: epilogue, at character 5"},
    };
    for (int index = 0; index < JG_COUNT(damaged); ++index) {
        cr_assert_eq(copy(damaged[index][0], strlen(damaged[index][0])), JITGEMM_INVALID_ARGUMENT);
        assert_contains(error.message, damaged[index][1]);
    }
}

Test(exported, a_file_may_be_annotated_joined_or_saved_by_a_spreadsheet) {
    assert_reads_as("\ufeff# Bob's 5\" model\n" START "\n# a note\n" ROW END START ROW "# end of choices",
                    START ROW ROW END);
    assert_reads_as(START ",,,\r\n" KEY
                          "\"GPU\",sm_90a,Measured,default,1,2.50,\"hopper,tile_n=8,stages=4\",portable\r\n"
                          "\"# end of choices\",,,\r\n",
                    START ROW END);
}

enum { COLUMNS = 28 };

/* As a spreadsheet saves a line whose columns were moved. `extra` fills one more. */
static void save_line(FILE *file, const char *line, const int *order, const char *extra, char delimiter, bool quotes) {
    char text[512], *rest = text;
    snprintf(text, sizeof text, "%.*s", (int)strcspn(line, "\n"), line);
    const char *cells[COLUMNS + 1] = {[COLUMNS] = extra};
    for (int column = 0; column < COLUMNS; ++column) cells[column] = rest ? strsep(&rest, ",") : "";
    for (int place = 0; place <= COLUMNS; ++place) {
        const char *cell = cells[order[place]];
        if (delimiter == ';' && strcmp(cell, "2.5") == 0) cell = "2,5";
        fprintf(file, quotes ? "\"%s\"%c" : "%s%c", cell, place < COLUMNS ? delimiter : '\r');
    }
    fputc('\n', file);
}

Test(exported, a_spreadsheet_may_change_the_delimiter_and_the_columns, .init = cr_redirect_stderr) {
    unsigned seed = 1;
    for (int round = 0; round < 200; ++round) {
        char *text = NULL;
        FILE *file = open_memstream(&text, &(size_t){0});
        for (int part = 0; part < 2; ++part) {
            int order[COLUMNS + 1] = {0};
            for (int place = 1; place <= COLUMNS; ++place) {
                const int other = rand_r(&seed) % (place + 1);
                order[place] = order[other];
                order[other] = place;
            }
            const char delimiter = ",;\t"[rand_r(&seed) % 3];
            const bool quotes = rand_r(&seed) % 2;
            static const char *const extras[] = {"", "Note", "", "Total", ""};
            const char *line = START "# a note\n" ROW END;
            for (int index = 0; *line; ++index, line += strcspn(line, "\n") + 1)
                save_line(file, line, order, extras[index], delimiter, quotes);
        }
        fclose(file);
        assert_reads_as(text, START ROW ROW END);
        free(text);
    }
    assert_reads_as("sep=,\nOur choices\n" START ROW END, START ROW END);
}

Test(exported, a_time_is_read_as_any_country_writes_it) {
    static const char *const times[] = {"1234.5",     "\"1,234.5\"", "\"1.234,5\"",
                                        "\"1234,5\"", "\"1 234,5\"", "1.2345E+03"};
    for (int index = 0; index < JG_COUNT(times); ++index) {
        char text[512];
        snprintf(text, sizeof text, START KEY "G,sm_80,pinned,,1,%s,portable,\n" END, times[index]);
        assert_reads_as(text, START KEY "G,sm_80,pinned,,1,1234.5,portable,\n" END);
    }
}

static jitgemm_status keep_row(void *kept, const jg_export_row *row, jg_error *unused) {
    (void)unused;
    *(jg_export_row *)kept = *row;
    return JITGEMM_OK;
}

Test(exported, any_name_stays_text_and_reads_back) {
    static const char *const parts[] = {
        "=",        "+", "-",  "@", "#",  " ",   "\t",   "\r", "\n",     "\033",   "\x7f",
        "\xc2\x9b", ";", "\"", "'", "\\", "x41", "\x9b", "A",  "\u00e9", "\u00a0", "# end of choices"};
    jg_export_row row, found;
    cr_assert_eq(jg_export_read(scratch_write_text("one.csv", START ROW END), keep_row, &row, &error), JITGEMM_OK);
    unsigned seed = 1;
    for (int round = 0; round < 1000; ++round) {
        char *end = row.device;
        for (int part = 0; part <= round % 4; ++part) end = stpcpy(end, parts[rand_r(&seed) % JG_COUNT(parts)]);
        FILE *file = fopen(scratch_path("named.csv"), "w");
        jg_export_write_start(file, format);
        jg_export_write_row(file, format, &row);
        jg_export_write_end(file);
        fclose(file);

        const char *cell = scratch_read("named.csv", NULL) + strlen(START KEY);
        cr_assert_null(strchr("=+-@ ", cell[*cell == '"']), "%s", cell);
        cr_assert(!strpbrk(cell, ";\t\r\033\x7f\x9b") && strcmp(strchr(cell, '\n') + 1, END) == 0, "%s", cell);
        cr_assert_eq(jg_export_read(scratch_path("named.csv"), keep_row, &found, &error), JITGEMM_OK, "%s",
                     error.message);
        cr_assert_str_eq(found.device, row.device);
    }
}

Test(exported, a_bad_file_is_refused_with_its_line_and_cause) {
    static const char *const cases[][2] = {
        {"", ":1: empty"},
        {"# jitgemm choices format 1\n" ROW END, ":2: no header"},
        {"# jitgemm choices format 1\n" END, ":2: no header"},
        {"# jitgemm choices format 10;;\n", ":1: the format is \"10\""},
        {START "#SPILL!,,,\n" END, ":3: the row has no cell but"},
        {START "#SAKNAS,16,32,1,rcr,bf16,bf16," UNFUSED "G,sm_80,pinned,,1,,portable,\n" END, ":3: m is \"#SAKNAS\""},
        {START "8,5.03E+04,32,1,rcr,bf16,bf16," UNFUSED "G,sm_80,pinned,,1,,portable,\n" END, "may have rounded it"},
        {START KEY "#NAME?,sm_80,pinned,,1,,portable,\n" END, ":3: device is \"#NAME?\""},
        {START END "GemmTunableOp_Half_TN,tn_8_8_8\n", ":4: a row follows"},
        {"m,n,k\n1,2,3\n", ":1: not an export"},
        {"# jitgemm choices format 3\n", ":1: the format is \"3\""},
        {"# jitgemm choices format 1\nm,n,k\n", ":2: the header lacks the column batch"},
        {START ROW START ROW END, ":4: the choices above are cut short"},
        {START END ROW, ":4: a row follows"},
        {START "<<<<<<< HEAD\n" ROW END, ":3: the row has no cell but"},
        {START "8,16,32,1,rcr,,bf16," UNFUSED "G,sm_80,pinned,,1,,portable,\n" END, ":3: type is missing"},
        {START KEY ",sm_80,pinned,,1,,portable,\n" END, ":3: device is missing"},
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
