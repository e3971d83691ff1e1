/* A greedy cover: which few options serve many needs at the least cost. Pure. */
#pragma once

#include <stdbool.h>

/* What one need costs if one option serves it. */
typedef struct jg_cover_offer {
    int need;
    float cost;
} jg_cover_offer;

typedef struct jg_cover_option {
    jg_cover_offer *offers;
    int offer_count;
    bool is_banned, is_chosen;
    bool is_given;    /* it serves without being chosen */
    double most_gain; /* the cover's own: its last gain, which can only fall while options are added */
} jg_cover_option;

typedef struct jg_cover_need {
    double weight;
    double cost; /* the least that a chosen option offers; JG_UNCOVERED_COST if none does */
} jg_cover_need;

/* It outweighs any real cost, so that every need is served before any is served better. */
#define JG_UNCOVERED_COST 1e6

/* Chooses up to `most` options that are not banned, each time the one that lowers the weighted cost most, and sets the
 * needs' costs. An option that later ones have made idle gives its place back. */
void jg_cover_choose(jg_cover_option *options, int option_count, jg_cover_need *needs, int need_count, int most);
