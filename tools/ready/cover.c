#include "ready/cover.h"

#include <math.h>
#include <stddef.h>

typedef struct cover {
    jg_cover_option *options;
    int option_count;
    jg_cover_need *needs;
    int need_count;
} cover;

static double gain_of(const cover *c, const jg_cover_option *option) {
    double gain = 0;
    for (const jg_cover_offer *offer = option->offers; offer < option->offers + option->offer_count; ++offer)
        gain += c->needs[offer->need].weight * fmax(0, c->needs[offer->need].cost - offer->cost);
    return gain;
}

static void take_offers(const cover *c, const jg_cover_option *option) {
    for (const jg_cover_offer *offer = option->offers; offer < option->offers + option->offer_count; ++offer)
        c->needs[offer->need].cost = fmin(c->needs[offer->need].cost, offer->cost);
}

static void settle_costs(const cover *c) {
    for (int need = 0; need < c->need_count; ++need) c->needs[need].cost = JG_UNCOVERED_COST;
    for (jg_cover_option *option = c->options; option < c->options + c->option_count; ++option) {
        option->most_gain = INFINITY;
        if (option->is_chosen || option->is_given) take_offers(c, option);
    }
}

/* Returns the gain of the option that it has chosen, or 0 if none gains. */
static double add_best(const cover *c) {
    jg_cover_option *best = NULL;
    double best_gain = 0;
    for (jg_cover_option *option = c->options; option < c->options + c->option_count; ++option) {
        if (option->is_banned || option->is_chosen || option->most_gain <= best_gain) continue;
        option->most_gain = gain_of(c, option);
        if (option->most_gain > best_gain) best = option, best_gain = option->most_gain;
    }
    if (!best) return 0;
    best->is_chosen = true;
    take_offers(c, best);
    return best_gain;
}

/* Returns how many it has dropped: those that gain, beside the others, under half of what the last one added did. */
static int drop_idle(const cover *c, double least_gain) {
    int dropped = 0;
    for (jg_cover_option *option = c->options; option < c->options + c->option_count; ++option) {
        if (!option->is_chosen) continue;
        option->is_chosen = false;
        settle_costs(c);
        option->is_chosen = gain_of(c, option) >= least_gain / 2;
        dropped += !option->is_chosen;
    }
    settle_costs(c);
    return dropped;
}

void jg_cover_choose(jg_cover_option *options, int option_count, jg_cover_need *needs, int need_count, int most) {
    const cover c = {options, option_count, needs, need_count};
    for (int index = 0; index < option_count; ++index) options[index].is_chosen = false;
    settle_costs(&c);
    int chosen = 0;
    double last_gain = 0;
    for (double gain; chosen < most && (gain = add_best(&c)) > 0; ++chosen) last_gain = gain;
    for (chosen -= drop_idle(&c, last_gain); chosen < most && add_best(&c) > 0;) ++chosen;
}
