#include "core/choice.h"

#include <strings.h>

const char *jg_state_name(jg_state state) {
    static const char *const names[] = {"estimated", "provisional", "measured", "pinned"};
    return names[state];
}

const char *jg_effort_name(jitgemm_effort effort) {
    static const char *const names[] = {"quick", "default", "exhaustive"};
    return names[effort - JITGEMM_EFFORT_QUICK];
}

jitgemm_effort jg_effort_named(const char *name) {
    for (jitgemm_effort effort = JITGEMM_EFFORT_QUICK; effort <= JITGEMM_EFFORT_EXHAUSTIVE; ++effort)
        if (strcasecmp(name, jg_effort_name(effort)) == 0) return effort;
    return 0;
}
