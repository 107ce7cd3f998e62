/* Sleeping on a word, and spinning. */
#ifndef PL_FUTEX_H
#define PL_FUTEX_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define PL_CACHE_LINE 64

/* Sleeps while *word is `expected`, for at most `timeout` seconds. It may wake for no reason. */
void pl_futex_wait(_Atomic uint32_t *word, uint32_t expected, double timeout);
void pl_futex_wake(_Atomic uint32_t *word, int count);
/* The same, for a word in memory that processes share. */
void pl_futex_wait_shared(_Atomic uint32_t *word, uint32_t expected, double timeout);
void pl_futex_wake_shared(_Atomic uint32_t *word, int count);

/* Spins while *word is `expected`, for about `seconds` at most. True if it changed; an acquire. */
bool pl_spin_while(const _Atomic uint32_t *word, uint32_t expected, double seconds);

/* One turn of a wait that spins until `end`, on pl_now's clock, for a process or thread that may
 * need this CPU. False if it is time to sleep instead, as it is for a while on a crowded machine.
 */
bool pl_yield_until(double end);

/* A signal may end it early. Unlike nanosleep, it is no cancellation point. */
void pl_sleep(double seconds);

/* Lets the holder of a lock get on: spins at first, then yields, then sleeps. */
void pl_back_off(unsigned tries);

#endif
