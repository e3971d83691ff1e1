/* The workspace that a program has given each cuBLAS handle. cuBLAS has no getter for it, so the calls that set and
 * reset it are interposed. Thread-safe. */
#pragma once

#include "preload/request.h"

/* False if the handle has cuBLAS's default workspace. */
bool jg_preload_find_workspace(const void *handle, jg_request_workspace *workspace);
