/* What the extension asks of the CUDA driver itself. None of it needs the GIL. A result is a CUresult. */
#pragma once

#include <stdbool.h>

/* The library runs a default stream in the thread's current context, which may be another GPU's. This makes the
 * primary context of `device` current where that is so. Without a driver it does nothing, and leaves the complaint to
 * the library. */
int jg_driver_enter(int device, void *stream, bool *is_pushed);
void jg_driver_leave(bool is_pushed);

bool jg_driver_is_capturing(void *stream);

/* Only after a call of the library has succeeded on the stream. */
int jg_driver_synchronize(void *stream);
