/* Other threads, and the means to hold them up and count them. */
#ifndef TESTS_SUPPORT_THREADS_H
#define TESTS_SUPPORT_THREADS_H

#include "support/events.h"

#include <pthread.h>

/* A function on another thread, which gives a code. */
typedef struct side {
    pthread_t thread;
    int (*body)(void *);
    void *argument;
    plait_scope *scope;
    int code;
    atomic_uint returned;
} side;

void side_start(side *self, int (*body)(void *), void *argument);
/* The same, under this thread's settings. */
void side_start_in_scope(side *self, int (*body)(void *), void *argument);
int side_join(side *self);
/* Starts one under this thread's settings, and joins it. */
int in_thread(int (*body)(void *), void *argument);
/* Gives a call that should block the time to show that it does not. */
void assert_blocked(const side *self);

/* Holds up whoever passes until it is opened. */
typedef struct gate {
    atomic_uint arrived;
    atomic_uint open;
} gate;

int gate_pass(gate *self);
void gate_await(gate *self, unsigned arrivals);
void gate_open(gate *self);

/* The most that were ever between `enter` and `leave` at once. */
typedef struct gauge {
    atomic_uint now;
    atomic_uint most;
} gauge;

void gauge_note(gauge *self, unsigned level);
void gauge_enter(gauge *self);
void gauge_leave(gauge *self);

#endif
