#include "reading.h"

static void keep_warning(void *context, jitgemm_log_level level, const char *line) {
    (void)context;
    (void)level;
    snprintf(warnings + strlen(warnings), sizeof warnings - strlen(warnings), "%s\n", line);
}

static const jg_logger logger = {.level = JITGEMM_LOG_WARN, .callback = keep_warning};

jg_shape_defaults defaults;
jg_shapes shapes = {.logger = &logger};
jg_error error;
char warnings[4096];

void reading_tear_down(void) {
    jg_shapes_free(&shapes);
    scratch_remove();
}

jitgemm_status read_path(const char *path) {
    jg_shapes_free(&shapes);
    warnings[0] = '\0';
    return jg_shapes_read(&shapes, path, &defaults, &error);
}

jitgemm_status read_bytes(const char *data, size_t bytes) {
    return read_path(scratch_write("list.csv", data, bytes));
}

jitgemm_status read_text(const char *text) {
    return read_bytes(text, strlen(text));
}

const char *written(void) {
    FILE *file = fopen(scratch_path("written.csv"), "w");
    jg_shapes_write(&shapes, file);
    fclose(file);
    return scratch_read("written.csv", NULL);
}

void assert_reads_as(const char *text, const char *clean) {
    cr_assert_eq(read_text(text), JITGEMM_OK, "%s\n%s", text, error.message);
    cr_assert_str_eq(written(), clean, "%s\nwas read as\n%s", text, written());
}

void assert_refuses(const char *const (*cases)[2], int count) {
    for (int index = 0; index < count; ++index) {
        cr_assert_eq(read_text(cases[index][0]), JITGEMM_INVALID_ARGUMENT, "%s", cases[index][0]);
        assert_contains(error.message, "list.csv:");
        assert_contains(error.message, cases[index][1]);
    }
}
