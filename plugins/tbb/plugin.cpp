/* tbb: a team on oneTBB's pool, so that a program which uses TBB keeps one set of threads. */
#include <plait/plugin.h>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <csignal>
#include <exception>
#include <memory>
#include <new>

namespace
{

const plait_host *host;
unsigned forks_at_load;

/* TBB's threads inherit the mask of the thread that first gives them work. */
class signals_blocked
{
  public:
    signals_blocked()
    {
        sigset_t all;
        sigfillset(&all);
        for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS})
            sigdelset(&all, fault);
        pthread_sigmask(SIG_BLOCK, &all, &before);
    }
    ~signals_blocked()
    {
        pthread_sigmask(SIG_SETMASK, &before, nullptr);
    }
    signals_blocked(const signals_blocked &) = delete;
    signals_blocked &operator=(const signals_blocked &) = delete;

  private:
    sigset_t before{};
};

/* Never destroyed: a late task may still be in the arena when the program exits. */
tbb::task_arena &arena(size_t stack_size)
{
    using control = tbb::global_control;
    alignas(control) static unsigned char room[sizeof(control)];
    static tbb::task_arena *const only = [stack_size] {
        auto made = std::make_unique<tbb::task_arena>();
        new (room) control(control::thread_stack_size, stack_size);
        return made.release();
    }();
    return *only;
}

int enlist_pool(plait_work work, unsigned helpers)
{
    plait_value stack;
    const int code = host->setting("stack_size", &stack);
    if (code != PLAIT_OK)
        return code;
    const signals_blocked quiet;
    tbb::task_arena &tasks = arena(static_cast<size_t>(stack.integer));
    helpers = std::min(helpers, static_cast<unsigned>(tasks.max_concurrency()));
    for (unsigned i = 0; i < helpers; i++)
        tasks.enqueue([work] { host->join(work); });
    return PLAIT_OK;
}

void *help(void *argument)
{
    const std::unique_ptr<plait_work> work(static_cast<plait_work *>(argument));
    host->join(*work);
    return nullptr;
}

/* In a forked child TBB's threads are gone, and its mutexes may be held for good. */
void enlist_threads(plait_work work, unsigned helpers)
{
    host->log(PLAIT_LOG_INFO, "tbb: this is a forked child, so the job gets plain threads");
    for (unsigned i = 0; i < helpers; i++) {
        auto *copy = new plait_work(work);
        pthread_t thread{};
        if (host->thread_start(&thread, help, copy) != PLAIT_OK) {
            delete copy;
            return;
        }
        pthread_detach(thread);
    }
}

int team(plait_work work, unsigned workers)
{
    try {
        if (*host->forks != forks_at_load)
            enlist_threads(work, workers - 1);
        else if (const int code = enlist_pool(work, workers - 1); code != PLAIT_OK)
            return code;
    } catch (const std::exception &error) {
        host->log(PLAIT_LOG_WARNING, "tbb: the job gets fewer workers: %s", error.what());
    }
    host->join(work);
    return PLAIT_OK;
}

} // namespace

const plait_plugin *plait_plugin_init(const plait_host *given)
{
    host = given;
    forks_at_load = *host->forks;
    static plait_plugin plugin;
    plugin.size = sizeof plugin;
    plugin.name = "tbb";
    plugin.summary = "The threads of oneTBB";
    plugin.team = team;
    return &plugin;
}
