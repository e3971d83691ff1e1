#include "plan/remainders.h"

#include <math.h>
#include <pthread.h>

__extension__ typedef __int128 wide;

/* Covers a norm's rounding to f32 as a logarithm, and what rounding its elements adds. */
static const double log_margin = 0.002;

static jg_remainders remainders;

/* Between minus and plus half of the divisor. */
static wide nearest_remainder(wide value, wide divisor) {
    const wide rest = (value % divisor + divisor) % divisor;
    return 2 * rest > divisor ? rest - divisor : rest;
}

static void cut_into_limbs(wide value, double limbs[JG_LIMBS]) {
    const wide base = (wide)1 << JG_LIMB_BITS;
    for (int limb = 0; limb < JG_LIMBS; ++limb) {
        const wide own = limb + 1 < JG_LIMBS ? nearest_remainder(value, base) : value;
        limbs[limb] = (double)own;
        value = (value - own) / base;
    }
}

/* A weight is 1 modulo its own modulus, and 0 modulo the others. */
static void fill_table(int count, jg_remainder_table *table) {
    wide product = 1;
    for (int index = 0; index < count; ++index) product *= JG_MODULUS(index);
    for (int index = 0; index < count; ++index) {
        const wide others = product / JG_MODULUS(index);
        wide weight = others;
        while (weight % JG_MODULUS(index) != 1) weight += others;
        cut_into_limbs(nearest_remainder(weight, product), table->weights[index]);
    }
    cut_into_limbs(product, table->product);
    table->reciprocal = 1 / (double)product;
}

static void fill_all(void) {
    for (int more = 0; more < JG_MODULUS_COUNTS; ++more) {
        fill_table(JG_FEWEST_MODULI + more, &remainders.tables[more]);
        remainders.log_norms[more] = (float)(-log2(2 * remainders.tables[more].reciprocal) / 2 - log_margin);
    }
}

const jg_remainders *jg_remainders_get(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_all);
    return &remainders;
}
