/* Freeing workspaces. Private to src/gpu. */
#pragma once

#include "gpu/context.h"

/* Frees the context's retired buffers once their work is done, and those that graphs have let go of, whichever
 * runtime allocated them. */
void jg_workspace_collect(jg_context *context);

/* Leaves every buffer that no graph holds to the next jg_workspace_collect. No thread uses the context. */
void jg_workspace_retire_all(jg_context *context);
