/* Mutexes and conditions, where the systems differ. */
#ifndef PL_MUTEX_H
#define PL_MUTEX_H

#include <pthread.h>
#include <stdbool.h>

/* A mutex in shared memory. If its holder dies, the next one gets it with EOWNERDEAD. */
void pl_mutex_init_robust(pthread_mutex_t *mutex);
/* pthread_mutex_lock, or ETIMEDOUT. */
__attribute__((cold)) int pl_mutex_lock_within(pthread_mutex_t *mutex, double timeout);

/* A condition for pl_cond_wait_until, which returns false once pl_now has reached `end`. */
void pl_cond_init(pthread_cond_t *condition);
bool pl_cond_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double end);

#endif
