#include "cli/progress.h"

#include "cli/shard.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_COLUMNS = 20, USUAL_COLUMNS = 80, LINE_PERIOD_MS = 5000 };

jg_progress jg_progress_start(const jg_shapes *shapes) {
    const char *terminal = getenv("TERM");
    jg_progress progress = {
        .is_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
        .count = shapes->count,
        .start_ms = jg_now_ms(),
    };
    progress.printed_ms = progress.start_ms;
    for (int index = 0; index < shapes->count; ++index) progress.left_cost += jg_tuning_cost(&shapes->items[index].key);
    return progress;
}

/* The cursor goes back to the line's start, so that a warning from the library is not appended to the bar. */
static void draw(jg_progress *progress, const char *status, const jg_key *key) {
    char bar[BAR_COLUMNS + 1] = "";
    memset(bar, '-', BAR_COLUMNS);
    memset(bar, '#', (size_t)((int64_t)progress->done * BAR_COLUMNS / progress->count));
    char line[320];
    snprintf(line, sizeof line, "[%s] %s  %s", bar, status, jg_key_describe(key).text);
    struct winsize size;
    const int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_COLUMNS;
    fprintf(stderr, "%.*s\033[K\r", columns - 1, line);
    progress->is_drawn = true;
}

void jg_progress_show(jg_progress *progress, const jg_key *key) {
    const double now_ms = jg_now_ms();
    if (!progress->is_terminal && now_ms < progress->printed_ms + LINE_PERIOD_MS) return;
    progress->printed_ms = now_ms;

    char status[96];
    const int length = snprintf(status, sizeof status, "%d of %d shapes", progress->done, progress->count);
    if (progress->worked_cost > 0) {
        const int64_t left_s =
            llround((now_ms - progress->start_ms) * 1e-3 * progress->left_cost / progress->worked_cost);
        snprintf(status + length, sizeof status - (size_t)length, ", %" PRId64 ":%02d left", left_s / 60,
                 (int)(left_s % 60));
    }
    if (progress->is_terminal)
        draw(progress, status, key);
    else
        fprintf(stderr, "%s\n", status);
}

void jg_progress_hide(jg_progress *progress) {
    if (progress->is_drawn) fputs("\r\033[K", stderr);
    progress->is_drawn = false;
}

void jg_progress_advance(jg_progress *progress, const jg_key *key, bool took_work) {
    const double cost = jg_tuning_cost(key);
    ++progress->done;
    progress->left_cost -= cost;
    if (took_work) progress->worked_cost += cost;
}
