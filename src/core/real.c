#include "core/real.h"

#include <locale.h>
#include <stdlib.h>

double jg_read_real(const char *text, char **end) {
    const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    const double value = strtod_l(text, end, plain);
    freelocale(plain);
    return value;
}
