/* What the files behind catalog.h share. */
#pragma once

#include "store/catalog.h"
#include "store/database.h"

struct jg_catalog {
    jg_database database;
    jg_access access;
    jg_sql sql;
    bool is_blank; /* the file is empty, so an empty database in memory is read in its place */
    jg_database blank;
    jg_key_reader read_key;
};

/* The transaction's first failure, if any. */
jitgemm_status jg_catalog_status(const jg_catalog *catalog, jg_error *error);
