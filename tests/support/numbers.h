/* Element types, written out from their definitions so that the reference shares nothing with the library. */
#pragma once

#include "jitgemm.h"

#include <stdbool.h>

/* These know the types of 8 to 32 bits, except u8. */
const char *number_name(jitgemm_type type);
jitgemm_type number_named(const char *name); /* aborts if there is none */
int number_bytes(jitgemm_type type);
bool number_is_integer(jitgemm_type type);

/* To the nearest, with ties to even. Integers and e4m3 must be in range. */
uint32_t number_encode(jitgemm_type type, double value);
double number_decode(jitgemm_type type, uint32_t bits);
