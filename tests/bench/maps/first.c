/* A whole program that squares two numbers in parallel: with Plait, or with -DBARE, one thread. */
#include <plait.h>

#include <pthread.h>

static int numbers[2] = {3, 4};

#ifdef BARE
static void *square(void *number)
{
    *(int *)number *= *(int *)number;
    return NULL;
}

static int square_both(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, square, &numbers[1]) != 0)
        return 1;
    square(&numbers[0]);
    return pthread_join(thread, NULL);
}
#else
static int square(const plait_call *call)
{
    const int number = *(const int *)call->in;
    *(int *)call->out = number * number;
    return 0;
}

static int square_both(void)
{
    return plait_map(&(plait_job){.fn = square,
                                  .count = 2,
                                  .in = numbers,
                                  .in_size = sizeof *numbers,
                                  .out = numbers,
                                  .out_size = sizeof *numbers});
}
#endif

int main(void)
{
    return square_both() == 0 && numbers[0] == 9 && numbers[1] == 16 ? 0 : 1;
}
