/* Locks for std::lock_guard, std::unique_lock and std::shared_lock. Include <plait.hpp>. */
#ifndef PLAIT_CXX_LOCK_HPP
#define PLAIT_CXX_LOCK_HPP

#include <plait/cxx/job.hpp>

#include <chrono>

namespace plait
{

/* A named lock, as plait_lock_open gives it; with `slots`, as plait_lock_open_slots does. */
class mutex
{
  public:
    explicit mutex(const std::string &name, plait_reach reach = PLAIT_REACH_WORKERS)
    {
        detail::check(plait_lock_open(&lock_, name.c_str(), reach));
    }
    mutex(const std::string &name, plait_reach reach, unsigned slots)
    {
        detail::check(plait_lock_open_slots(&lock_, name.c_str(), reach, slots));
    }
    ~mutex()
    {
        plait_lock_close(lock_);
    }
    mutex(const mutex &) = delete;
    mutex &operator=(const mutex &) = delete;

    void lock() const
    {
        detail::check(plait_lock_acquire(lock_, PLAIT_FOREVER));
    }
    bool try_lock() const
    {
        return granted(plait_lock_acquire(lock_, 0));
    }
    bool try_lock_for(std::chrono::duration<double> time) const
    {
        return granted(plait_lock_acquire(lock_, seconds(time)));
    }
    template <class Time> bool try_lock_until(const Time &end) const
    {
        return try_lock_for(end - Time::clock::now());
    }
    /* A guard's destructor cannot throw, so ask `check` first where a lease may have been lost. */
    void unlock() const noexcept
    {
        static_cast<void>(plait_lock_release(lock_));
    }

    void lock_shared() const
    {
        detail::check(plait_lock_acquire_shared(lock_, PLAIT_FOREVER));
    }
    bool try_lock_shared() const
    {
        return granted(plait_lock_acquire_shared(lock_, 0));
    }
    bool try_lock_shared_for(std::chrono::duration<double> time) const
    {
        return granted(plait_lock_acquire_shared(lock_, seconds(time)));
    }
    template <class Time> bool try_lock_shared_until(const Time &end) const
    {
        return try_lock_shared_for(end - Time::clock::now());
    }
    void unlock_shared() const noexcept
    {
        unlock();
    }

    /* Throws unless this thread still holds the lock. */
    void check() const
    {
        detail::check(plait_lock_check(lock_));
    }
    uint64_t token() const noexcept
    {
        return plait_lock_token(lock_);
    }
    /* For the C API. */
    plait_lock *handle() const noexcept
    {
        return lock_;
    }

  private:
    static double seconds(std::chrono::duration<double> time)
    {
        return time.count() > 0 ? time.count() : 0;
    }
    static bool granted(int code)
    {
        if (code != PLAIT_ETIMEOUT)
            detail::check(code);
        return code == PLAIT_OK;
    }

    plait_lock *lock_ = nullptr;
};

} // namespace plait

#endif
