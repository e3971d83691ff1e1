#include "catalog/fixture.h"

static bool read_no_key(const char *const *cells, jg_key *key) {
    (void)cells, (void)key;
    return false;
}

static jg_usability judge_entry(const jg_entry *entry, jg_error *why) {
    return judge(&entry->ranked.choice, NULL, NULL, why);
}

jg_catalog *open_catalog(const char *name, jg_catalog_mode mode) {
    static const jg_logger logger = {.level = JITGEMM_LOG_WARN};
    const jg_catalog_options options = {read_no_key, judge_entry, .logger = &logger};
    jg_catalog *catalog;
    cr_assert_eq(jg_catalog_open(scratch_path(name), mode, &options, &catalog, &error), JITGEMM_OK, "%s",
                 error.message);
    return catalog;
}
