/* A transport "loopback" whose worker is the calling thread, and whose mishaps a test chooses. */
#ifndef TESTS_SUPPORT_LOOPBACK_H
#define TESTS_SUPPORT_LOOPBACK_H

#include <plait/plugin.h>

#include <stdbool.h>

/* Each is optional, and may change the message in place or shorten it. */
typedef struct loopback_hooks {
    void (*job)(char *message, size_t *size);
    void (*chunk)(char *message, size_t *size);
    void (*reply)(char *message, size_t *size);
    /* Returns 0 or 1, for the host's `lost`, to lose this chunk; else -1. */
    int (*lose)(void);
    /* Asked whenever the worker looks for notes: true kills it there. */
    bool (*dies)(void);
    int (*cancels)(void); /* asked now and then: whether to tell the worker to stop */
    int twice;            /* deliver every reply twice, lost ones too */
} loopback_hooks;

extern loopback_hooks loopback;

/* For a suite's `init`: registers it, and pushes it with two workers and three deliveries. */
void loopback_setup(void);
const plait_plugin *loopback_init(const plait_host *given);

#endif
