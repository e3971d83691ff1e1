/* Encodes tensor maps, and remembers them. Thread-safe. */
#pragma once

#include "core/launch.h"
#include "gpu/driver.h"
#include "gpu/gpu.h"

/* Writes the map to its place in a kernel's argument. `context` is current. */
CUresult jg_tensor_map_encode(const jg_context *context, const jg_tensor_map_request *request, unsigned char *argument);
