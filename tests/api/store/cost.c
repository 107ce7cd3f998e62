/* What the store's calls cost, in instructions. */
#include <plait.h>

#include <criterion/criterion.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static int make_nothing(void **value, void *context)
{
    *value = context;
    return 0;
}

static plait_store *filled_store(void)
{
    plait_store *store;
    const plait_object *object;
    if (plait_store_new(&store) != PLAIT_OK ||
        plait_store_get(store, &(plait_recipe){.init = make_nothing}, &object) != PLAIT_OK)
        _exit(1);
    plait_store_release(object);
    return store;
}

/* Steps through a child while it frees one store among so many others. */
static unsigned steps_to_free(unsigned others)
{
    const pid_t child = fork();
    if (child == 0) {
        plait_store_free(filled_store()); /* binds the symbols */
        plait_store *store = filled_store();
        while (others-- > 0)
            filled_store();
        const pid_t self = getpid();
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
            _exit(77);
        kill(self, SIGSTOP);
        plait_store_free(store);
        kill(self, SIGKILL);
    }
    unsigned steps = 0;
    int status = 0;
    for (; waitpid(child, &status, 0) == child && WIFSTOPPED(status); steps++)
        cr_assert_eq(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL), 0);
    if (WIFEXITED(status) && WEXITSTATUS(status) == 77)
        cr_skip_test("ptrace is not allowed");
    cr_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "the status is %#x", status);
    return steps;
}

Test(store_cost, freeing_a_store_does_not_look_at_the_others, .timeout = 120)
{
#ifndef __x86_64__
    cr_skip_test("single steps may never get through an atomic operation on this processor");
#endif
    const unsigned alone = steps_to_free(0);
    const unsigned among_many = steps_to_free(3000);
    cr_assert_gt(alone, 50);
    cr_assert_lt(among_many, alone + 3000, "%u steps, against %u alone", among_many, alone);
}
