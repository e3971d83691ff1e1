/* Catalogs on files of the scratch folder, beside the store of store/fixture.h. */
#pragma once

#include "store/catalog.h"
#include "store/fixture.h"

/* It reads no keys, and has that store's judge. */
jg_catalog *open_catalog(const char *name, jg_catalog_mode mode);
