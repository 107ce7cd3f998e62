/* Loading, the rules for every callback, teams and observers. */
#include "broken.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

const plait_host *host;
const plait_plugin *sound;
static const char *chosen;
static pid_t loader;

bool fault(const char *name)
{
    return strcmp(chosen, name) == 0;
}

void nap(double seconds)
{
    usleep((useconds_t)(seconds * 1e6));
}

static void on_signal(int number)
{
    (void)number;
}

static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void *read_setting(void *unused)
{
    host->setting("workers", &(plait_value){0});
    return unused;
}

static void leak(void)
{
    static void *volatile kept;
    pthread_t thread;
    if (fault("leaks-descriptors"))
        open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (fault("leaks-threads"))
        host->thread_start(&thread, idle, NULL);
    if (fault("leaks-memory"))
        kept = malloc(16);
    if (fault("leaks-pages"))
        kept = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fault("leaks-zombies") && fork() == 0)
        _exit(0);
    if (fault("leaks-processes") && fork() == 0)
        idle(NULL);
    (void)kept;
}

static void disturb_the_process(void)
{
    static atomic_bool opened;
    if (fault("exits"))
        _exit(0);
    if (fault("prints"))
        puts("a word from the plugin");
    if (fault("handles-signals"))
        signal(SIGRTMIN + 3, on_signal);
    if (fault("lacks-cloexec") && !atomic_exchange(&opened, true))
        open("/dev/null", O_RDONLY);
    if (fault("reaps-any-child"))
        waitpid(-1, NULL, WNOHANG);
    if (fault("changes-directory") && chdir("/proc") != 0)
        abort();
}

void misbehave(void)
{
    static atomic_int inside;
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    leak();
    disturb_the_process();
    pthread_t thread;
    if (fault("lacks-scope") && pthread_create(&thread, NULL, read_setting, NULL) == 0)
        pthread_join(thread, NULL);
    if (fault("hangs"))
        idle(NULL);
    if (fault("one-at-a-time")) {
        if (atomic_fetch_add(&inside, 1) > 0)
            abort();
        nap(2e-3);
        atomic_fetch_sub(&inside, 1);
    }
    if (fault("forks-with-a-mutex")) {
        pthread_mutex_lock(&mutex);
        nap(2e-3);
        pthread_mutex_unlock(&mutex);
    }
}

static int team(plait_work work, unsigned workers)
{
    misbehave();
    if (fault("works-alone") || (fault("loses-its-pool") && getpid() != loader))
        workers = 1;
    return sound->team(work + fault("joins-another-job"), workers);
}

static void observe(const plait_event *event)
{
    static const char *kept;
    static volatile size_t read;
    misbehave();
    if (fault("keeps-a-string")) {
        read += kept != NULL ? strlen(kept) : 0;
        kept = event->backend;
    }
    if (fault("needs-a-label"))
        read += strlen(event->label);
    if (fault("knows-every-kind") && event->kind > PLAIT_EVENT_LOCK_WAIT)
        abort();
    sound->observe(event);
}

static void break_struct(plait_plugin *plugin)
{
    static const plait_setting unusable[] = {
        {"count", PLAIT_SETTING_INTEGER, 0, "many", "A number", NULL}, {0}};
    static const plait_transport transport = {.size = sizeof transport};
    if (fault("has-no-size"))
        plugin->size = 0;
    if (fault("has-another-name"))
        plugin->name = "other";
    if (fault("is-too-new"))
        plugin->level = PLAIT_PLUGIN_LEVEL + 1;
    if (fault("has-a-long-summary"))
        plugin->summary = "one line\nand another";
    if (fault("has-a-bad-default"))
        plugin->settings = unusable;
    if (fault("is-empty"))
        plugin->team = NULL;
    if (fault("is-two-kinds"))
        plugin->transport = &transport;
    if (fault("claims-isolation"))
        plugin->capabilities |= PLAIT_CAP_ISOLATION;
    if (fault("claims-inherit"))
        plugin->capabilities |= PLAIT_CAP_INHERIT;
}

const plait_plugin *plait_plugin_init(const plait_host *given)
{
    static plait_host their_host;
    static plait_transport_host their_transport_host;
    static plait_plugin plugin;
    host = given;
    loader = getpid();
    const char *named = getenv("FAULT");
    chosen = named != NULL ? named : "";
    if (fault("gives-no-reason"))
        return NULL;
    if (fault("starts-loudly"))
        fputs("starting\n", stderr);
    if (fault("starts-with-a-handler"))
        signal(SIGPIPE, on_signal);
    if (fault("starts-with-a-descriptor"))
        open("/dev/null", O_RDONLY);

    their_transport_host = *given->transport;
    break_transport_host(&their_transport_host);
    their_host = *given;
    their_host.transport = &their_transport_host;
    plait_plugin_init_fn *init = dlsym(dlopen(getenv("SOUND"), RTLD_NOW), "plait_plugin_init");
    sound = init(&their_host);
    plugin = *sound;
    if (sound->team != NULL)
        plugin.team = team;
    if (sound->observe != NULL)
        plugin.observe = observe;
    if (sound->transport != NULL)
        break_transport(&plugin);
    if (sound->launcher != NULL)
        break_launcher(&plugin);
    if (sound->lock != NULL)
        break_lock(&plugin);
    break_struct(&plugin);
    return &plugin;
}
