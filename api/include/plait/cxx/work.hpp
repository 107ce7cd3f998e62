/* Two calls at once, and calls in the background. Include <plait.hpp>. */
#ifndef PLAIT_CXX_WORK_HPP
#define PLAIT_CXX_WORK_HPP

#include <plait/cxx/job.hpp>
#include <plait/cxx/value.hpp>

namespace plait
{
namespace detail
{

struct half {
    void *function;
    void (*call)(void *function);
};

template <class Function> half half_of(Function &function)
{
    return {&function, [](void *own) { (*static_cast<Function *>(own))(); }};
}

template <class T> constexpr bool stays()
{
    if constexpr (std::is_void_v<T>)
        return true;
    else
        return !crosses<T> || !std::is_default_constructible_v<T>;
}

/* What a submitted call shares with its future. */
template <class T> struct submitted {
    std::shared_ptr<const void> function;
    plait_future *future = nullptr;
    std::optional<std::conditional_t<std::is_void_v<T>, bool, T>> result; /* if it stays */
};

template <class T, class Function> int call_submitted(const plait_call *call)
{
    auto *work = static_cast<submitted<T> *>(const_cast<void *>(call->arg));
    const Function &function = *static_cast<const Function *>(work->function.get());
    return guard(call, 1, [&](std::size_t) {
        if constexpr (std::is_void_v<T>)
            function();
        else if constexpr (stays<T>())
            work->result.emplace(function());
        else
            put<T>(call, call->out, 0, function());
    });
}

} // namespace detail

/* Runs left() and right(), perhaps at once, in this process. Both run even if one throws; the error
 * is then left's, else right's. */
template <class Left, class Right> void both(Left left, Right right)
{
    detail::half halves[] = {detail::half_of(left), detail::half_of(right)};
    const auto run = [](void *context) {
        const detail::half *own = static_cast<const detail::half *>(context);
        return detail::guard(nullptr, 1, [own](std::size_t) { own->call(own->function); });
    };
    detail::check(plait_both(run, &halves[0], &halves[1]));
}

/* The result of plait::submit. Its destructor waits for the call, which may use what it captured.
 */
template <class T> class future
{
    struct finish {
        void operator()(detail::submitted<T> *work) const noexcept
        {
            const bool ended = plait_future_wait(work->future, PLAIT_FOREVER) == PLAIT_OK;
            plait_future_free(work->future);
            /* Where waits are forbidden, the call keeps what it needs. */
            if (ended)
                delete work;
        }
    };

  public:
    future() = default;
    explicit future(detail::submitted<T> *work) noexcept : work_(work)
    {
    }

    /* Waits, and gives the result or throws the error. Call it once. */
    T get()
    {
        plait_bytes bytes{};
        detail::check(plait_future_get(handle(), &bytes));
        const auto work = std::move(work_);
        if constexpr (!detail::stays<T>())
            return detail::value_of<T>(bytes);
        else if constexpr (!std::is_void_v<T>)
            return std::move(*work->result);
    }

    /* Whether the call has ended within so many seconds. */
    bool wait(double timeout = PLAIT_FOREVER) const
    {
        const int code = plait_future_wait(handle(), timeout);
        if (code != PLAIT_ETIMEOUT)
            detail::check(code);
        return code == PLAIT_OK;
    }

    void cancel() const noexcept
    {
        plait_future_cancel(handle());
    }
    /* For the C API. NULL after get. */
    plait_future *handle() const noexcept
    {
        return work_ != nullptr ? work_->future : nullptr;
    }

  private:
    std::unique_ptr<detail::submitted<T>, finish> work_;
};

/* Starts function() on the scope's backend. With no result, or one that cannot cross a process, it
 * stays on threads. */
template <class Function>
[[nodiscard]] auto submit(Function function, const options &given = {})
    -> future<std::decay_t<std::invoke_result_t<const Function &>>>
{
    using T = std::decay_t<std::invoke_result_t<const Function &>>;
    auto work = std::make_unique<detail::submitted<T>>();
    work->function = std::make_shared<Function>(std::move(function));
    plait_job job = detail::job_of(given, 0);
    job.batch = 0;
    job.fn = detail::call_submitted<T, Function>;
    job.arg = work.get();
    if constexpr (detail::stays<T>())
        job.needs |= PLAIT_NEED_SHARED_MEMORY;
    else if constexpr (detail::plain<T>)
        job.out_size = sizeof(T);
    /* A backend's refusal would come only through the future. */
    std::optional<scope> threads;
    if ((job.needs & PLAIT_NEED_SHARED_MEMORY) != 0)
        if (const std::string settings = detail::threads_at_last(); !settings.empty())
            threads.emplace(settings);
    detail::check(plait_submit(&work->future, &job));
    return future<T>(work.release());
}

} // namespace plait

#endif
