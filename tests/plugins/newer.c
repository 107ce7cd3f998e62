/* Wraps a sound plugin, as if it had been built against later headers with longer structs. */
#include <plait/plugin.h>

#include <stdlib.h>

plait_plugin_init_fn sound_init;

/* Gives `part` more members, which this host must never call. */
#define LENGTHEN(type, part)                                                                       \
    do {                                                                                           \
        static struct {                                                                            \
            type known;                                                                            \
            void (*later[3])(void);                                                                \
        } longer = {.later = {abort, abort, abort}};                                               \
        if ((part) != NULL) {                                                                      \
            longer.known = *(part);                                                                \
            longer.known.size = sizeof longer;                                                     \
            (part) = &longer.known;                                                                \
        }                                                                                          \
    } while (0)

const plait_plugin *plait_plugin_init(const plait_host *host)
{
    plait_plugin copy = *sound_init(host);
    if (getenv("DEPENDS_ON_LATER") != NULL)
        copy.level = PLAIT_PLUGIN_LEVEL + 1;
    LENGTHEN(plait_transport, copy.transport);
    LENGTHEN(plait_lock_backend, copy.lock);
    const plait_plugin *plugin = &copy;
    LENGTHEN(plait_plugin, plugin);
    return plugin;
}
