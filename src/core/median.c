#include "core/median.h"

#include <stdlib.h>

static int by_value(const void *left, const void *right) {
    const double first = *(const double *)left, second = *(const double *)right;
    return (first > second) - (first < second);
}

double jg_median(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, by_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}
