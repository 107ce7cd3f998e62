#include "support/threads.h"

static void *side_main(void *argument)
{
    side *self = argument;
    if (self->scope != NULL)
        plait_scope_adopt(self->scope);
    self->code = self->body(self->argument);
    test_signal(&self->returned);
    return NULL;
}

void side_start(side *self, int (*body)(void *), void *argument)
{
    *self = (side){.body = body, .argument = argument};
    CHECK(pthread_create(&self->thread, NULL, side_main, self) == 0);
}

void side_start_in_scope(side *self, int (*body)(void *), void *argument)
{
    *self = (side){.body = body, .argument = argument};
    OK(plait_scope_capture(&self->scope));
    CHECK(pthread_create(&self->thread, NULL, side_main, self) == 0);
}

int side_join(side *self)
{
    CHECK(pthread_join(self->thread, NULL) == 0);
    plait_scope_free(self->scope);
    return self->code;
}

int in_thread(int (*body)(void *), void *argument)
{
    side thread;
    side_start_in_scope(&thread, body, argument);
    return side_join(&thread);
}

void assert_blocked(const side *self)
{
    test_pause(0.02);
    if (self->returned != 0)
        fprintf(stderr, "a call that should block gave %s\n", plait_code_name(self->code));
    CHECK(self->returned == 0);
}

int gate_pass(gate *self)
{
    test_signal(&self->arrived);
    return test_await(&self->open, 1) ? 0 : plait_fail(NULL, "the gate stayed shut");
}

void gate_await(gate *self, unsigned arrivals)
{
    CHECK(test_await(&self->arrived, arrivals));
}

void gate_open(gate *self)
{
    test_signal(&self->open);
}

void gauge_note(gauge *self, unsigned level)
{
    unsigned most = self->most;
    while (level > most && !atomic_compare_exchange_weak(&self->most, &most, level))
        continue;
}

void gauge_enter(gauge *self)
{
    gauge_note(self, ++self->now);
}

void gauge_leave(gauge *self)
{
    self->now--;
}
