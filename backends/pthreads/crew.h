/* Threads that help one caller at a time. */
#ifndef PTHREADS_CREW_H
#define PTHREADS_CREW_H

#include <plait/plugin.h>

typedef struct crew crew;

/* NULL without memory. A crew is never freed. */
crew *crew_new(const plait_host *host);
/* Has the caller and up to `helpers` threads join `work`, and starts those that it lacks. */
void crew_run(crew *ours, plait_work work, unsigned helpers);
/* Ends its threads. It can run again afterwards. */
void crew_dismiss(crew *ours);

/* 1 on a thread of any crew. */
int crew_is_helper(void);

#endif
