/* The linker sends the library's allocations and SQLite calls here, where one of them can be made to fail. */
#pragma once

#include <stdint.h>

typedef struct wrapped_calls {
    _Atomic int64_t calls;
    int64_t failing_call; /* 0 for none */
    const char *failed_function;
} wrapped_calls;

extern wrapped_calls allocation_calls, sqlite_calls;
