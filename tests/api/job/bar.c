/* The progress bar, on a real terminal and off it. */
#include "support/items.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

static int screen;
static char shown[65536];

static void use_terminal(unsigned short columns)
{
    screen = posix_openpt(O_RDWR | O_NOCTTY);
    cr_assert(screen >= 0 && grantpt(screen) == 0 && unlockpt(screen) == 0);
    cr_assert_eq(ioctl(screen, TIOCSWINSZ, &(struct winsize){.ws_col = columns}), 0);
    cr_assert_eq(dup2(open(ptsname(screen), O_RDWR | O_NOCTTY), STDERR_FILENO), STDERR_FILENO);
}

static void use_pipe(void)
{
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    screen = ends[0];
    cr_assert_eq(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
}

/* Reads until `text` has been shown `times` times. */
static bool await_text(const char *text, unsigned times)
{
    for (;;) {
        unsigned seen = 0;
        for (const char *at = shown; (at = strstr(at, text)) != NULL; at++)
            seen++;
        if (seen >= times)
            return true;
        const size_t used = strlen(shown);
        if (poll(&(struct pollfd){.fd = screen, .events = POLLIN}, 1, 60000) != 1 ||
            read(screen, shown + used, sizeof shown - used - 1) <= 0)
            return false;
    }
}

static const char *output_of(const plait_job *job)
{
    memset(shown, 0, sizeof shown);
    assert_ok(plait_map(job));
    cr_assert_eq(write(STDERR_FILENO, "END", 3), 3);
    cr_assert(await_text("END", 1));
    return shown;
}

static int wait_for_the_bar(const plait_call *call)
{
    return call->index != 3 || (await_text("rows 3/10 ", 2) && await_text(" left [######--", 1))
               ? 0
               : 1;
}

Test(bar, moves_while_the_caller_is_busy_with_an_item)
{
    use_terminal(100);
    EACH_BACKEND(backend, test_teams, "workers=1")
    {
        const char *text =
            output_of(&(plait_job){.fn = wait_for_the_bar, .count = 10, .label = "rows"});
        cr_assert(strstr(text, "\rrows 10/10 ") && strstr(text, "/s 0:"), "%s: %s", backend, text);
    }
}

Test(bar, needs_a_terminal_and_a_label_unless_it_is_switched_on)
{
    const plait_job plain = {.fn = do_nothing, .count = 10};
    const plait_job labelled = {.fn = do_nothing, .count = 10, .label = "rows"};
    use_terminal(100);
    cr_assert_str_eq(output_of(&plain), "END");
    {
        PLAIT_SCOPE("progress=off");
        cr_assert_str_eq(output_of(&labelled), "END");
    }
    use_pipe();
    cr_assert_str_eq(output_of(&labelled), "END");
    EACH_BACKEND(backend, test_backends, "progress=on")
    {
        const char *text = output_of(&plain);
        cr_assert(strstr(text, "10/10 ") && strpbrk(text, "\r\033") == NULL, "%s: %s", backend,
                  text);
    }
}

Test(bar, escapes_its_label_and_fits_the_terminal)
{
    use_terminal(20);
    const char *text =
        output_of(&(plait_job){.fn = do_nothing, .count = 1, .label = "\033[2Jéééééééé"});
    cr_assert(strstr(text, "\r\\x1b[2Jéééééé\033[K") != NULL, "%s", text);
}

Test(bar, does_not_mind_a_closed_pipe)
{
    use_pipe();
    close(screen);
    PLAIT_SCOPE("progress=on");
    assert_ok(plait_map(&(plait_job){.fn = do_nothing, .count = 10}));
}
