/* Tasks: functions that can run in fresh processes and on other machines. Include <plait.hpp>. */
#ifndef PLAIT_CXX_TASK_HPP
#define PLAIT_CXX_TASK_HPP

#include <plait/cxx/map.hpp>

/* At namespace scope, in one source file: makes a task of `R function(Item)` or
 * `R function(Item, Argument)`, with the promises of PLAIT_TASK. */
#define PLAIT_CXX_TASK(function)                                                                   \
    static ::plait::detail::declaration PLAIT_JOIN(plait_task_, __COUNTER__)(                      \
        ::plait::detail::call_task<function>, #function, __FILE__)

namespace plait
{
namespace detail
{

template <class Function> struct signature;
template <class R, class Item, class... Argument> struct signature<R (*)(Item, Argument...)> {
    using result = std::decay_t<R>;
    using item = std::decay_t<Item>;
    static_assert(sizeof...(Argument) <= 1, "a task takes an item, and at most one argument more");
    static_assert(crosses<result> && crosses<item> && (crosses<std::decay_t<Argument>> && ...),
                  "a task's types must be plain (plait::is_plain), or strings or vectors of such");

    template <auto Function> static int call(const plait_call *call)
    {
        int code = 0;
        const auto each = [&](const std::decay_t<Argument> &...argument) {
            const char *in = static_cast<const char *>(call->in);
            const std::size_t size = call->in_size;
            code = guard(call, call->count, [&](std::size_t i) {
                put<result>(call, call->out, i,
                            Function(value_of<item>({in + i * size, size}), argument...));
            });
        };
        const int unpacked = guard(call, 1, [&](std::size_t) {
            each(value_of<std::decay_t<Argument>>(argument_of(call))...);
        });
        return unpacked != 0 ? unpacked : code;
    }

    /* An argument's size goes before it. */
    static plait_bytes argument_of(const plait_call *call)
    {
        const char *at = static_cast<const char *>(call->arg);
        return {at + sizeof(uint64_t), value_of<uint64_t>({at, sizeof(uint64_t)})};
    }

    static std::string pack(const std::decay_t<Argument> &...argument)
    {
        std::string packed;
        [[maybe_unused]] const auto add = [&packed](plait_bytes bytes) {
            const uint64_t size = bytes.size;
            packed.append(reinterpret_cast<const char *>(&size), sizeof size);
            packed.append(static_cast<const char *>(bytes.data), bytes.size);
        };
        (add(bytes_of(argument)), ...);
        return packed;
    }
};
template <class R, class... Parameters>
struct signature<R (*)(Parameters...) noexcept> : signature<R (*)(Parameters...)> {
};

template <auto Function> int call_task(const plait_call *call)
{
    return signature<decltype(Function)>::template call<Function>(call);
}

class declaration
{
  public:
    declaration(plait_fn *function, const char *name, const char *file) noexcept
        : task_{function, name, file, {nullptr, nullptr}}
    {
        plait_task_add(&task_);
    }
    ~declaration()
    {
        plait_task_remove(&task_);
    }
    declaration(const declaration &) = delete;
    declaration &operator=(const declaration &) = delete;

  private:
    plait_task task_;
};

} // namespace detail

/* A function that PLAIT_CXX_TASK has declared, with the argument that it takes beside each item, if
 * any: plait::task<scale>(2.5). */
template <auto Function> struct task {
    template <class... Argument>
    explicit task(const Argument &...argument)
        : packed(detail::signature<decltype(Function)>::pack(argument...))
    {
    }
    std::string packed;
};

/* A map that any backend can run. */
template <class Range, auto Function>
auto map(const Range &range, const task<Function> &function, const options &given = {})
{
    using signature = detail::signature<decltype(Function)>;
    using Item = typename signature::item;
    const std::vector<std::conditional_t<std::is_same_v<Item, bool>, char, Item>> items(
        std::begin(range), std::end(range));
    std::vector<plait_bytes> views;
    plait_job job = detail::job_of(given, items.size());
    job.fn = detail::call_task<Function>;
    job.arg = function.packed.empty() ? nullptr : function.packed.data();
    job.arg_size = function.packed.size();
    if constexpr (detail::sequence<Item>) {
        for (const Item &item : items)
            views.push_back(detail::bytes_of(item));
        job.in_bytes = views.data();
        job.batch = 0;
    } else {
        job.in = items.data();
        job.in_size = sizeof(Item);
    }
    return detail::collect<typename signature::result>(job);
}

} // namespace plait

#endif
