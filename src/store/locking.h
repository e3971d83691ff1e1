/* Taking a database's lock, and how long to wait for it. */
#pragma once

#include "store/sql.h"

/* Starts a transaction that holds its lock, or sets sql->cause. The caller has set the limits in sql->wait. A writer
 * holds the whole file, so that its commit waits for nobody. */
void jg_locking_begin(jg_sql *sql, bool is_writer);
