/* Loops, maps and reductions with lambdas. Include <plait.hpp>. */
#ifndef PLAIT_CXX_MAP_HPP
#define PLAIT_CXX_MAP_HPP

#include <plait/cxx/job.hpp>
#include <plait/cxx/value.hpp>

#include <iterator>

namespace plait
{
namespace detail
{

/* Gives any range an operator[]. */
template <class Range> class indexed
{
    using iterator = decltype(std::begin(std::declval<const Range &>()));
    using category = typename std::iterator_traits<iterator>::iterator_category;
    static_assert(std::is_base_of_v<std::forward_iterator_tag, category>,
                  "a range must allow more than one pass");
    static constexpr bool direct = std::is_base_of_v<std::random_access_iterator_tag, category>;

  public:
    explicit indexed(const Range &range)
        : first_(std::begin(range)),
          size_(static_cast<std::size_t>(std::distance(first_, std::end(range))))
    {
        if constexpr (!direct)
            for (iterator at = first_; at != std::end(range); ++at)
                all_.push_back(at);
    }
    std::size_t size() const
    {
        return size_;
    }
    decltype(auto) operator[](std::size_t i) const
    {
        if constexpr (direct)
            return first_[static_cast<std::ptrdiff_t>(i)];
        else
            return *all_[i];
    }

  private:
    iterator first_;
    std::size_t size_;
    std::vector<iterator> all_;
};

template <class Range, class Function>
using result_of = std::decay_t<
    std::invoke_result_t<const Function &, decltype(*std::begin(std::declval<const Range &>()))>>;

/* Runs a job whose function `put`s values of type T. */
template <class T> std::vector<T> collect(plait_job job)
{
    if constexpr (plain<T>) {
        std::vector<std::conditional_t<std::is_same_v<T, bool>, char, T>> results(job.count);
        job.out = results.data();
        job.out_size = sizeof(T);
        run(job, plait_map);
        if constexpr (std::is_same_v<T, bool>)
            return {results.begin(), results.end()};
        else
            return results;
    } else {
        std::vector<plait_bytes> emitted(job.count + 1);
        const auto release = [&](plait_bytes *all) { plait_bytes_free(all, job.count); };
        const std::unique_ptr<plait_bytes, decltype(release)> owner(emitted.data(), release);
        job.out_bytes = emitted.data();
        job.batch = 0;
        run(job, plait_map);
        std::vector<T> results;
        results.reserve(job.count);
        for (std::size_t i = 0; i < job.count; i++) {
            results.push_back(value_of<T>(emitted[i]));
            plait_bytes_free(&emitted[i], 1);
        }
        return results;
    }
}

} // namespace detail

/* Calls function(i) for i from 0 below `count`. It is there for its effects, so it runs on threads.
 */
template <class Function>
void for_each(std::size_t count, const Function &function, const options &given = {})
{
    const auto body = [&](const plait_call *call) {
        const std::size_t first = call->index;
        return detail::guard(call, call->count, [&](std::size_t i) { function(first + i); });
    };
    plait_job job = detail::job_of(given, count);
    job.needs |= PLAIT_NEED_SHARED_MEMORY;
    detail::set_function(job, body);
    detail::run(job, plait_map);
}

/* The results of function(item), in the range's order. The function may read what it captures, but
 * write it only with PLAIT_NEED_SHARED_MEMORY. If its result cannot cross a process, the job stays
 * on threads. */
template <class Range, class Function>
auto map(const Range &range, const Function &function, const options &given = {})
    -> std::vector<detail::result_of<Range, Function>>
{
    using T = detail::result_of<Range, Function>;
    static_assert(!std::is_void_v<T>, "for a function with no result, use plait::for_each");
    const detail::indexed<Range> items(range);
    if constexpr (detail::crosses<T> && std::is_default_constructible_v<T>) {
        const auto body = [&](const plait_call *call) {
            const std::size_t first = call->index;
            void *const out = call->out;
            return detail::guard(call, call->count, [&](std::size_t i) {
                detail::put<T>(call, out, i, function(items[first + i]));
            });
        };
        plait_job job = detail::job_of(given, items.size());
        detail::set_function(job, body);
        return detail::collect<T>(job);
    } else {
        std::vector<std::optional<T>> made(items.size());
        plait::for_each(
            made.size(), [&](std::size_t i) { made[i].emplace(function(items[i])); }, given);
        std::vector<T> results;
        results.reserve(made.size());
        for (std::optional<T> &result : made)
            results.push_back(std::move(*result));
        return results;
    }
}

/* Joins `initial` and the results of function(item), in order, with combine(left, right), which
 * must be associative. The grouping does not depend on the backend or the number of workers. */
template <class Range, class T, class Combine, class Function>
T reduce(const Range &range, T initial, const Combine &combine, const Function &function,
         const options &given = {})
{
    if constexpr (detail::plain<T> && std::is_default_constructible_v<T>) {
        const detail::indexed<Range> items(range);
        const auto fold = [&](const plait_call *call) {
            const std::size_t first = call->index;
            T value{};
            const int code = detail::guard(call, call->count, [&](std::size_t i) {
                const T next = function(items[first + i]);
                value = i == 0 ? next : static_cast<T>(combine(value, next));
            });
            detail::put(call, call->out, 0, value);
            return code;
        };
        struct both_steps {
            decltype(fold) fold_items;
            const Combine &join;
        } const steps{fold, combine};

        T total{};
        plait_job job = detail::job_of(given, items.size());
        job.arg = &steps;
        job.out = &total;
        job.out_size = sizeof total;
        job.fn = [](const plait_call *call) {
            return static_cast<const both_steps *>(call->arg)->fold_items(call);
        };
        job.combine = [](const plait_call *call) {
            return detail::guard(call, 1, [&](std::size_t) {
                const char *pair = static_cast<const char *>(call->in);
                detail::put<T>(call, call->out, 0,
                               static_cast<const both_steps *>(call->arg)->join(
                                   detail::value_of<T>({pair, sizeof(T)}),
                                   detail::value_of<T>({pair + sizeof(T), sizeof(T)})));
            });
        };
        detail::run(job, plait_reduce);
        return items.size() != 0 ? static_cast<T>(combine(initial, total)) : initial;
    } else {
        for (auto &&result : plait::map(range, function, given))
            initial = combine(std::move(initial), std::move(result));
        return initial;
    }
}

/* The same, for the items themselves. */
template <class Range, class T, class Combine>
T reduce(const Range &range, T initial, const Combine &combine, const options &given = {})
{
    return plait::reduce(
        range, std::move(initial), combine, [](const auto &item) { return item; }, given);
}

} // namespace plait

#endif
