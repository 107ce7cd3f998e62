/* A plugin that wraps the sound one in the file SOUND, and breaks the one duty that FAULT names. */
#ifndef BROKEN_H
#define BROKEN_H

#include <plait/plugin.h>

#include <stdbool.h>

extern const plait_host *host;
extern const plait_plugin *sound;

bool fault(const char *name);
/* The faults that a callback of any kind can have. */
void misbehave(void);
void nap(double seconds);

/* Each puts its own callbacks in the place of the sound plugin's, or of the host's. */
void break_transport_host(plait_transport_host *table);
void break_transport(plait_plugin *plugin);
void break_launcher(plait_plugin *plugin);
void break_lock(plait_plugin *plugin);

#endif
