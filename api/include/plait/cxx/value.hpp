/* Which values can cross to another process, and how. Include <plait.hpp>. */
#ifndef PLAIT_CXX_VALUE_HPP
#define PLAIT_CXX_VALUE_HPP

#include <plait.h>

#include <complex>
#include <cstring>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace plait
{

/* Whether a T means the same in another process, byte for byte. That is so for numbers,
 * enumerations, and arrays and aggregates of those. Specialize it for a trivially copyable class of
 * your own that holds no pointer. */
template <class T> struct is_plain;

namespace detail
{

/* Each initializes one member of an aggregate, at any depth, that is no aggregate itself. */
template <class T> constexpr bool is_leaf = !std::is_aggregate_v<T> || std::is_union_v<T>;
struct any_leaf {
    template <class T, std::enable_if_t<is_leaf<T>, int> = 0> operator T() const;
};
struct plain_leaf {
    template <class T, std::enable_if_t<is_leaf<T>, int> = 0,
              std::enable_if_t<is_plain<T>::value, int> = 0>
    operator T() const;
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
template <class T, class... Last, std::size_t... I>
constexpr auto takes(std::index_sequence<I...>, int)
    -> decltype(T{(static_cast<void>(I), plain_leaf{})..., Last{}...}, true)
{
    return true;
}
#pragma GCC diagnostic pop

template <class T, class... Last, class Sequence> constexpr bool takes(Sequence, long)
{
    return false;
}

/* Finds how many of the first members are plain, and then whether any member follows. */
template <class T, std::size_t Least, std::size_t Most> constexpr bool has_only_plain_members()
{
    constexpr std::size_t middle = (Least + Most + 1) / 2;
    if constexpr (Least == Most)
        return takes<T>(std::make_index_sequence<Least>{}, 0) &&
               !takes<T, any_leaf>(std::make_index_sequence<Least>{}, 0);
    else if constexpr (takes<T>(std::make_index_sequence<middle>{}, 0))
        return has_only_plain_members<T, middle, Most>();
    else
        return has_only_plain_members<T, Least, middle - 1>();
}

constexpr std::size_t most_members = 4096;

template <class T> constexpr bool looks_plain()
{
    if constexpr (is_leaf<T> || !std::is_trivially_copyable_v<T> || !std::is_copy_assignable_v<T>)
        return std::is_arithmetic_v<T> || std::is_enum_v<T>;
    else
        return has_only_plain_members<T, 0,
                                      (sizeof(T) < most_members ? sizeof(T) : most_members)>();
}

} // namespace detail

template <class T> struct is_plain : std::bool_constant<detail::looks_plain<T>()> {
};
template <class T> struct is_plain<std::complex<T>> : is_plain<T> {
};
template <class T> struct is_plain<std::optional<T>> : is_plain<T> {
};

namespace detail
{

template <class T> constexpr bool plain = is_plain<T>::value;

/* Strings and vectors of plain values cross as their contents. */
template <class T> inline constexpr bool sequence = false;
template <class T> inline constexpr bool sequence<std::basic_string<T>> = plain<T>;
template <class T>
inline constexpr bool sequence<std::vector<T>> = plain<T> && !std::is_same_v<T, bool>;

template <class T> constexpr bool crosses = plain<T> || sequence<T>;

template <class T> plait_bytes bytes_of(const T &value)
{
    if constexpr (sequence<T>)
        return {value.data(), value.size() * sizeof *value.data()};
    else
        return {&value, sizeof value};
}

/* The bytes may have any alignment. */
template <class T> T value_of(plait_bytes bytes)
{
    static_assert(sequence<T> || std::is_trivially_copyable_v<T>,
                  "plait::is_plain is only for trivially copyable types");
    T value{};
    void *to = &value;
    if constexpr (sequence<T>) {
        value.resize(bytes.size / sizeof *value.data());
        to = value.data();
    }
    if (bytes.size != 0)
        std::memcpy(to, bytes.data, bytes.size);
    return value;
}

/* Gives a call the result of its item `i`. */
template <class T> void put(const plait_call *call, void *out, std::size_t i, const T &value)
{
    const plait_bytes bytes = bytes_of(value);
    if constexpr (sequence<T>)
        static_cast<void>(plait_emit(call, bytes.data, bytes.size)); /* or the item fails */
    else
        std::memcpy(static_cast<char *>(out) + i * sizeof(T), bytes.data, sizeof(T));
}

} // namespace detail
} // namespace plait

#endif
