/* Errors, scopes and the options of a job. Include <plait.hpp>. */
#ifndef PLAIT_CXX_JOB_HPP
#define PLAIT_CXX_JOB_HPP

#include <plait.h>

#include <cstring>
#include <exception>
#include <memory>
#include <stdexcept>
#include <string>

namespace plait
{
namespace detail
{

/* A call that threw returns this, plus the position in the call of the item that did. */
constexpr int threw = 1 << 16;
constexpr char threw_mark[] = "C++ exception: ";

inline const char *text_of(const plait_error *cause)
{
    const char *mark = std::strstr(cause->message, threw_mark);
    return mark != nullptr ? mark + sizeof threw_mark - 1 : cause->message;
}

} // namespace detail

/* What every function here throws. If an item threw, what() is the text of its exception, with
 * control characters escaped. */
class error : public std::runtime_error
{
  public:
    explicit error(const plait_error *cause)
        : std::runtime_error(detail::text_of(cause)),
          cause_(plait_error_keep(cause), plait_error_free)
    {
    }

    /* A PLAIT_ code; PLAIT_EFAILED for an exception. */
    int code() const noexcept
    {
        return cause_->code;
    }
    /* The lowest item that failed, or PLAIT_NO_INDEX. */
    std::size_t index() const noexcept
    {
        const bool offset = cause_->index != PLAIT_NO_INDEX && cause_->value >= detail::threw;
        return cause_->index +
               (offset ? static_cast<std::size_t>(cause_->value - detail::threw) : 0);
    }
    /* For the signal and the trace of a crash. It lasts as long as this object. */
    const plait_error *cause() const noexcept
    {
        return cause_.get();
    }

  private:
    std::shared_ptr<const plait_error> cause_;
};

/* Applies settings, as plait_push takes them, to this thread while it lives. */
class scope
{
  public:
    explicit scope(const std::string &settings)
    {
        if (plait_push(settings.c_str()) == PLAIT_OK)
            return;
        const std::unique_ptr<const plait_error, void (*)(const plait_error *)> cause(
            plait_error_keep(plait_last_error()), plait_error_free);
        plait_pop();
        throw error(cause.get());
    }
    ~scope()
    {
        plait_pop();
    }
    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;
};

/* These mean what the fields of plait_job do. */
struct options {
    const char *label = nullptr;
    /* 1 makes a crash or a timeout name its own item, and not the first of its call. */
    std::size_t batch = PLAIT_BATCH_AUTO;
    unsigned needs = 0;
    double timeout = 0;
    unsigned retries = 0;
    plait_cancel *cancel = nullptr;
};

namespace detail
{

inline void check(int code)
{
    if (code != PLAIT_OK)
        throw error(plait_last_error());
}

inline plait_job job_of(const options &given, std::size_t count)
{
    plait_job job{};
    job.count = count;
    job.label = given.label;
    job.batch = given.batch;
    job.needs = given.needs;
    job.timeout = given.timeout;
    job.retries = given.retries;
    job.cancel = given.cancel;
    return job;
}

/* Settings that add pthreads to the list of backends; "" if it is there. */
inline std::string threads_at_last()
{
    plait_value chosen;
    check(plait_setting_get("backend", &chosen));
    if (std::strstr(chosen.text, "pthreads") != nullptr)
        return "";
    return std::string("backend=\"") + chosen.text + ",pthreads\"";
}

/* A job that needs this process's memory stays on threads, whichever backend is chosen. The scope
 * costs more than a small job, so it comes only after a refusal. */
template <class Start> void run(const plait_job &job, Start start)
{
    const int code = start(&job);
    if (code != PLAIT_EUNSUPPORTED || (job.needs & PLAIT_NEED_SHARED_MEMORY) == 0)
        return check(code);
    const scope threads(threads_at_last());
    check(start(&job));
}

/* In a catch block. */
__attribute__((cold)) inline int fail(const plait_call *call, std::size_t position)
{
    if (std::current_exception() == nullptr)
        throw; /* the thread is exiting */
    try {
        throw;
    } catch (const std::exception &thrown) {
        plait_fail(call, "%s%s", threw_mark, thrown.what());
    } catch (...) {
        plait_fail(call, "%sone that is no std::exception", threw_mark);
    }
    return threw + static_cast<int>(position);
}

/* Calls body(i) for i from 0 below `count`, and keeps exceptions out of the C library. */
template <class Body> int guard(const plait_call *call, std::size_t count, Body body)
{
    std::size_t i = 0;
    try {
        for (; i < count; i++)
            body(i);
    } catch (...) {
        return fail(call, i);
    }
    return 0;
}

/* Makes `body`, which outlives the job, its function. */
template <class Body> void set_function(plait_job &job, const Body &body)
{
    job.arg = &body;
    job.fn = [](const plait_call *call) { return (*static_cast<const Body *>(call->arg))(call); };
}

} // namespace detail
} // namespace plait

#endif
