/* The progress bar's text. It is drawn on a library thread, where a closed pipe raises no signal.
 */
#include "base/global.h"
#include "common/fd.h"
#include "job/meter.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define CELLS 20U
#define LONGEST_LABEL 40U

/* Under PL_GLOBAL_BAR. */
static struct {
    bool drawn; /* on the terminal's last line */
    bool mid_line;
    unsigned hidden;
} screen;

/* Skip the line if standard error is full, so that the job never waits for its reader. */
static bool put(const char *text, size_t size)
{
    struct pollfd ready = {.fd = STDERR_FILENO, .events = POLLOUT};
    return pl_poll(&ready, 1, 0) == 1 && ready.revents == POLLOUT &&
           write(STDERR_FILENO, text, size) > 0;
}

void pl_bar_hide(void)
{
    static const char erase[] = "\r\033[K";
    pl_global_lock(PL_GLOBAL_BAR);
    const bool drawn = screen.drawn;
    screen.drawn = false;
    screen.hidden++;
    pl_global_unlock(PL_GLOBAL_BAR);
    if (drawn)
        pl_write_all(STDERR_FILENO, erase, sizeof erase - 1);
}

void pl_bar_show(bool mid_line)
{
    pl_global_lock(PL_GLOBAL_BAR);
    screen.hidden--;
    screen.mid_line = mid_line;
    pl_global_unlock(PL_GLOBAL_BAR);
}

static void add_time(pl_buffer *line, double seconds)
{
    const unsigned whole = seconds < 3.6e8 ? (unsigned)(seconds + 0.5) : 360000000U;
    if (whole >= 3600)
        pl_buffer_printf(line, "%u:%02u:%02u", whole / 3600, whole / 60 % 60, whole % 60);
    else
        pl_buffer_printf(line, "%u:%02u", whole / 60, whole % 60);
}

static void add_rate(pl_buffer *line, double rate)
{
    static const char *const prefixes[] = {"", "k", "M", "G"};
    size_t prefix = 0;
    for (; rate >= 1000 && prefix < 3; prefix++)
        rate /= 1000;
    pl_buffer_printf(line, " %.*f%s/s", rate < 1 ? 2 : 1, rate, prefixes[prefix]);
}

/* Cuts the line to `size` bytes, between characters. */
static void cut(pl_buffer *line, size_t size)
{
    if (line->size > size)
        line->size = pl_printable_prefix(line->data, size);
}

static void describe(pl_buffer *line, const plait_progress *progress, bool last)
{
    if (progress->label != NULL) {
        pl_buffer_add_printable(line, progress->label, strnlen(progress->label, 4 * LONGEST_LABEL));
        cut(line, LONGEST_LABEL);
        pl_buffer_add(line, " ", 1);
    }
    const bool bounded = progress->total != PLAIT_UNKNOWN_TOTAL;
    const double done = (double)progress->done;
    const double ran = (double)(progress->done - progress->recalled);
    pl_buffer_printf(line, "%zu", progress->done);
    if (bounded)
        pl_buffer_printf(line, "/%zu", progress->total);
    if (progress->failed > 0)
        pl_buffer_printf(line, " (%zu failed)", progress->failed);
    add_rate(line, progress->elapsed > 0 ? ran / progress->elapsed : 0);
    pl_buffer_add(line, " ", 1);
    add_time(line, progress->elapsed);
    if (!bounded)
        return;
    if (!last && ran > 0) {
        pl_buffer_add(line, ", ", 2);
        add_time(line, progress->elapsed * ((double)progress->total - done) / ran);
        pl_buffer_printf(line, " left");
    }
    /* The bar itself comes last, so that a narrow terminal cuts it and keeps the numbers. */
    const double filled = progress->total > 0 ? CELLS * done / (double)progress->total : CELLS;
    pl_buffer_add(line, " [", 2);
    for (unsigned cell = 1; cell <= CELLS; cell++)
        pl_buffer_add(line, cell <= filled ? "#" : "-", 1);
    pl_buffer_add(line, "]", 1);
}

void pl_bar_draw(const plait_progress *progress, bool terminal, bool last)
{
    pl_buffer text = {0};
    describe(&text, progress, last);
    struct winsize window;
    if (terminal && ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1)
        cut(&text, window.ws_col - 1U);
    pl_buffer line = {0};
    if (!text.failed)
        pl_buffer_printf(&line, "%s%.*s%s%s", terminal ? "\r" : "", (int)text.size, text.data,
                         terminal ? "\033[K" : "", last || !terminal ? "\n" : "");
    pl_global_lock(PL_GLOBAL_BAR);
    if (screen.hidden == 0 && screen.mid_line && last)
        screen.mid_line = !put("\n", 1);
    if (screen.hidden == 0 && !screen.mid_line && !line.failed && put(line.data, line.size))
        screen.drawn = terminal && !last;
    pl_global_unlock(PL_GLOBAL_BAR);
    pl_buffer_free(&line);
    pl_buffer_free(&text);
}
