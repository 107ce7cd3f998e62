#include "support/events.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *test_shared(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

void test_signal(atomic_uint *counter)
{
    atomic_fetch_add(counter, 1);
    syscall(SYS_futex, counter, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

bool test_await(atomic_uint *counter, unsigned target)
{
    const time_t deadline = time(NULL) + 60;
    for (unsigned seen = atomic_load(counter); seen < target; seen = atomic_load(counter)) {
        if (time(NULL) > deadline)
            return false;
        syscall(SYS_futex, counter, FUTEX_WAIT, seen, &(struct timespec){.tv_sec = 1}, NULL, 0);
    }
    return true;
}

double test_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

double test_now(void)
{
    return test_clock(CLOCK_MONOTONIC);
}

void test_pause(double seconds)
{
    usleep((useconds_t)(seconds * 1e6));
}
