/* Threads share scopes, load plugins, reload and log, while another forks children that do too. */
#include <plait/plugin.h>

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 4
#define FORKS 40
#define ROUNDS 200

static plait_scope *shared;
static atomic_bool forks_done;

static void require(bool truth, const char *what)
{
    if (truth)
        return;
    fprintf(stderr, "%s: %s\n", what, plait_last_error()->message);
    abort();
}

static void count(const plait_plugin_info *info, void *context)
{
    *(int *)context += info->plugin != NULL;
}

static void discard(plait_log_level level, const char *message, void *context)
{
    (void)level, (void)message, (void)context;
}

static int64_t integer(const char *name)
{
    plait_value value = {0};
    require(plait_setting_get(name, &value) == PLAIT_OK, name);
    return value.integer;
}

static void use_settings(int number)
{
    char text[96];
    int loaded = 0;
    require(plait_scope_adopt(shared) == PLAIT_OK, "adopt");
    require(integer("stack_size") == 1 << 20, "the shared scope");
    snprintf(text, sizeof text, "max_deliveries=%d plugin_path=/nonexistent/%d", number, number);
    require(plait_push(text) == PLAIT_OK, "push");
    require(plait_plugins_list("serial", count, &loaded) == PLAIT_OK && loaded == 1, "load");
    plait_log_set_sink(discard, NULL);
    require(integer("max_deliveries") == number, "the thread's own scope");
    plait_pop();
    plait_pop();
    require(integer("max_deliveries") == 5, "the default");
}

static void *work(void *argument)
{
    for (int round = 0; round < ROUNDS || !atomic_load(&forks_done); round++) {
        use_settings(1 + *(const int *)argument * 100 + round % 40);
        if (round < ROUNDS && round % 10 == 0)
            require(plait_settings_reload() == PLAIT_OK, "reload");
    }
    return NULL;
}

int main(void)
{
    require(plait_push("stack_size=1M log=debug") == PLAIT_OK, "push");
    require(plait_scope_capture(&shared) == PLAIT_OK, "capture");
    plait_pop();
    plait_log_set_sink(discard, NULL);

    pthread_t threads[THREADS];
    int numbers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        require(pthread_create(&threads[i], NULL, work, &numbers[i]) == 0, "pthread_create");
    }
    for (int i = 0; i < FORKS; i++) {
        int status = -1;
        const pid_t child = fork();
        if (child == 0) {
            alarm(120);
            use_settings(999);
            _exit(plait_settings_reload());
        }
        require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "a forked child");
    }
    atomic_store(&forks_done, true);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    plait_scope_free(shared);
    return 0;
}
