#include "common/fork_bar.h"

#include "support/children.h"
#include "support/threads.h"

#include <criterion/criterion.h>

TestSuite(fork_bar, .timeout = 120);

static pl_fork_bar bar;

static int pass(void *unused)
{
    (void)unused;
    pl_fork_bar_enter(&bar);
    pl_fork_bar_leave(&bar);
    return 0;
}

static int close_bar(void *unused)
{
    (void)unused;
    pl_fork_bar_close(&bar);
    return 0;
}

static int open_and_pass(void *unused)
{
    pl_fork_bar_open(&bar);
    return pass(unused);
}

Test(fork_bar, a_fork_waits_for_sections_and_goes_ahead_of_new_ones)
{
    side forker;
    side late;
    pl_fork_bar_enter(&bar);
    cr_assert_eq(in_thread(pass, NULL), 0);
    const uint32_t before = bar.word;
    side_start(&forker, close_bar, NULL);
    AWAIT(bar.word != before);
    side_start(&late, pass, NULL);
    assert_blocked(&forker);
    pl_fork_bar_leave(&bar);
    side_join(&forker);
    assert_blocked(&late);
    cr_assert_eq(in_child(open_and_pass, NULL), 0);
    pl_fork_bar_open(&bar);
    side_join(&late);
}
