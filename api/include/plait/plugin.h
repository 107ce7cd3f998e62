/* For those who write a backend or an observer.
 *
 * A plugin NAME is the file plait-NAME.so. It exports plait_plugin_init, links nothing of Plait's,
 * and calls the host through a table. It is never unloaded. A callback that fails returns
 * host->fail(...). Callbacks run under the scope of the call that they serve, and concurrent
 * callers make them concurrently. Every struct here only ever grows at its end. */
#ifndef PLAIT_PLUGIN_H
#define PLAIT_PLUGIN_H

#include <plait.h>
#include <plait/plugin/keeper.h>
#include <plait/plugin/launcher.h>
#include <plait/plugin/lock.h>
#include <plait/plugin/observer.h>
#include <plait/plugin/transport.h>

#include <pthread.h>

PLAIT_BEGIN_DECLS

/* Rises when the host gains something that a plugin may depend on. */
#define PLAIT_PLUGIN_LEVEL 2U

/* Teams. Items run in the caller's memory; every team has this, whether it says so or not. */
#define PLAIT_CAP_SHARED_MEMORY 0x01U
/* Teams. There is no thread but the caller's, so it runs both items and callbacks. */
#define PLAIT_CAP_CALLER_ONLY 0x02U
/* Transports. A worker may die without harm, and `close` stops busy ones. Allows timeouts. */
#define PLAIT_CAP_ISOLATION 0x04U
/* Transports. Workers can be fresh copies of the caller, so a job need not be self-contained. */
#define PLAIT_CAP_INHERIT 0x08U
/* Transports. Workers may be on other machines, where they come and go: the item of one that is
 * killed from outside is delivered again. */
#define PLAIT_CAP_REMOTE 0x10U
/* Transports with isolation. In a session that `captures`, what items write to standard output and
 * error goes to the host's `printed`. */
#define PLAIT_CAP_OUTPUT 0x20U

typedef enum plait_setting_type {
    PLAIT_SETTING_TEXT,
    PLAIT_SETTING_BOOLEAN,
    PLAIT_SETTING_INTEGER,  /* from 0 */
    PLAIT_SETTING_SIZE,     /* bytes, with units: 64k, 8MiB */
    PLAIT_SETTING_DURATION, /* seconds, with units: 250ms, 2m; or "never" */
    PLAIT_SETTING_CHOICE
} plait_setting_type;

#define PLAIT_SETTING_SECRET 0x1U /* never shown, and never sent to workers */
#define PLAIT_SETTING_URL 0x2U    /* shown without its password, and never sent to workers */
#define PLAIT_SETTING_LOCAL 0x4U  /* means something on this machine only: not sent to workers */

/* Key "url" of plugin "remote" is `remote.url`, PLAIT_REMOTE_URL, and `url` under [remote]. */
typedef struct plait_setting {
    const char *key;
    plait_setting_type type;
    unsigned flags;
    const char *fallback; /* the default, as a user would write it */
    const char *help;
    const char *accepts; /* a choice: "a|b|c". A number, optionally: "MIN..MAX", either left out */
} plait_setting;

/* Names one job of a team. It is safe to use at any time, even long after the job has ended. */
typedef uint64_t plait_work;

typedef struct plait_host {
    size_t size;
    unsigned level; /* the host's PLAIT_PLUGIN_LEVEL */
    unsigned reserved;

    /* Sets this thread's error and returns `code`. */
    int (*fail)(int code, const char *format, ...) PLAIT_PRINTF(2, 3);
    const plait_error *(*last_error)(void);
    void (*log)(plait_log_level level, const char *format, ...) PLAIT_PRINTF(2, 3);
    /* Reads a setting by its full name, in this thread's scope. */
    int (*setting)(const char *name, plait_value *value);
    /* Let a plugin's own thread log and read settings in the scope of the call that started it. */
    int (*scope_capture)(plait_scope **scope);
    int (*scope_adopt)(plait_scope *scope);
    void (*scope_pop)(void);
    void (*scope_free)(plait_scope *scope);

    double (*now)(void);    /* a monotonic clock */
    unsigned (*cpus)(void); /* how many this process may use */
    /* Starts a joinable thread that blocks signals and has the scope's `stack_size`. */
    int (*thread_start)(pthread_t *thread, void *(*body)(void *), void *argument);
    /* Has another value in a forked child, where a plugin's threads are gone. */
    const unsigned *forks;

    /* Teams: runs items of `work` on this thread while there are any. On the thread that was given
     * the work, it returns when the whole job is done. Elsewhere it returns at once if the job has
     * ended or has enough workers. */
    void (*join)(plait_work work);

    const plait_transport_host *transport;
    const plait_keeper *keeper; /* from level 2 */

    /* From level 2. A `team` on the host's own pool, which maps, plait_both and background work
     * share. Use it as yours, or call it from yours in place of `join`. */
    int (*team)(plait_work work, unsigned workers);

    /* From level 2. Like `fail`, for an error about `count` items from `index`. Its message starts
     * with their numbers and the job's label. */
    int (*fail_items)(plait_session *session, int code, size_t index, size_t count,
                      const char *text);
    /* From level 2, for a plugin that runs jobs of its own: plait_push, which `scope_pop` undoes,
     * plait_map_sized and plait_reduce_sized. */
    int (*scope_push)(const char *settings);
    int (*map)(const plait_job *job, size_t size);
    int (*reduce)(const plait_job *job, size_t size);
} plait_host;

/* Has at most one of `team`, `transport` and `launcher`. Unused members are zero. */
typedef struct plait_plugin {
    size_t size;           /* sizeof(plait_plugin) */
    unsigned level;        /* the lowest host level that it works with; 0 for any */
    unsigned capabilities; /* PLAIT_CAP_ flags */
    const char *name;
    const char *summary;
    const plait_setting *settings; /* ends with a NULL key */

    /* Has up to `workers` threads, counting this one, call host->join(work). It need not wait for
     * them, and any number may turn up: the host does what is left on this thread. */
    int (*team)(plait_work work, unsigned workers);
    const plait_transport *transport;
    const plait_lock_backend *lock;
    /* Is told of events, on any thread, while the `observers` setting names this plugin. */
    void (*observe)(const plait_event *event);
    /* Needs level 2. In its own copy, the host adds a transport and capabilities to match. */
    const plait_launcher *launcher;
    /* Needs level 2. Names a backend for the jobs that this one cannot run. It follows this one
     * wherever `backend` lists it. */
    const char *fallback;
} plait_plugin;

/* For the body of a loop that spins. */
static inline void plait_cpu_pause(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Runs once, on first use. Returns a struct that lives for good, or NULL after host->fail. It
 * should do little: it cannot read settings yet. One that failed may run again. */
typedef const plait_plugin *plait_plugin_init_fn(const plait_host *host);
PLAIT_API const plait_plugin *plait_plugin_init(const plait_host *host);

/* Adds a plugin that is part of the program, with no shared object. */
PLAIT_API int plait_plugin_register(plait_plugin_init_fn *init);

/* Only the library makes these; one is valid during the callback. */
typedef struct plait_plugin_info {
    const char *name;
    const char *path;           /* NULL if it is built in, or was registered */
    const char *problem;        /* why it cannot load, or NULL */
    const plait_plugin *plugin; /* the host's full-sized copy, which lives for good; or NULL */
} plait_plugin_info;

typedef void plait_plugin_info_fn(const plait_plugin_info *info, void *context);

/* Loads the plugin `name` and tells `each` of it, or fails. For NULL, it tells of every plugin in
 * reach of this thread's scope, in order of name, and of those that cannot load too. */
PLAIT_API int plait_plugins_list(const char *name, plait_plugin_info_fn *each, void *context);

PLAIT_END_DECLS

#endif
