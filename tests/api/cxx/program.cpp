/* plait.hpp. Its argument says what the backend offers: "threads", "forks" or "tasks" only. */
#include <plait.hpp>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <numeric>
#include <shared_mutex>
#include <string_view>
#include <unistd.h>

#define CHECK(...)                                                                                 \
    do {                                                                                           \
        if (!(__VA_ARGS__)) {                                                                      \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, #__VA_ARGS__);                         \
            _exit(1);                                                                              \
        }                                                                                          \
    } while (0)

namespace
{

struct point {
    double x, y;
    std::array<int, 3> tags;
};
struct named {
    point where;
    const char *name;
};
struct viewing {
    int before;
    std::string_view text;
    int after;
};
union either {
    int number;
    int *pointer;
};
struct referring {
    const int &number;
};
static_assert(plait::is_plain<point>::value);
static_assert(plait::is_plain<std::array<point, 50>>::value);
static_assert(plait::is_plain<std::complex<double>>::value);
static_assert(!plait::is_plain<named>::value);
static_assert(!plait::is_plain<std::array<named, 2>>::value);
static_assert(!plait::is_plain<viewing>::value);
static_assert(!plait::is_plain<either>::value);
static_assert(!plait::is_plain<referring>::value);
static_assert(!plait::is_plain<int *>::value);
static_assert(!plait::is_plain<std::array<std::string, 2>>::value);

std::vector<int> numbers(std::size_t count)
{
    std::vector<int> all(count);
    std::iota(all.begin(), all.end(), 0);
    return all;
}

template <class Action> plait::error thrown_by(Action action)
{
    try {
        action();
    } catch (const plait::error &error) {
        return error;
    }
    throw std::logic_error("an error was expected");
}

template <class Action> void fails_at(std::size_t index, const std::string &text, Action action)
{
    const plait::error error = thrown_by(action);
    CHECK(error.code() == PLAIT_EFAILED && error.index() == index && error.what() == text);
}

long picky(int x)
{
    if (x >= 4321 && x % 7 == 2)
        throw std::invalid_argument("100% bad " + std::to_string(x));
    return x;
}
PLAIT_CXX_TASK(picky);

std::string repeat(const std::string &text, int times) noexcept
{
    std::string all;
    while (times-- > 0)
        all += text;
    return all;
}
PLAIT_CXX_TASK(repeat);

double look_up(int i, const std::vector<double> &table)
{
    return table.at(static_cast<std::size_t>(i));
}
PLAIT_CXX_TASK(look_up);

void tasks()
{
    using strings = std::vector<std::string>;
    CHECK(plait::map(numbers(3), plait::task<picky>()) == std::vector<long>{0, 1, 2});
    CHECK(plait::map(strings{"ab", ""}, plait::task<repeat>(2)) == strings{"abab", ""});
    CHECK(plait::map(strings{}, plait::task<repeat>(2)).empty());
    CHECK(plait::map(std::list<int>{1, 0}, plait::task<look_up>(std::vector<double>{.5, 2})) ==
          std::vector<double>{2, .5});
    fails_at(4321, "100% bad 4321", [] { plait::map(numbers(100000), plait::task<picky>()); });
}

void maps()
{
    const long k = 3;
    const std::vector<long> scaled = plait::map(numbers(10000), [&](int x) { return k * x; });
    CHECK(scaled.size() == 10000 && scaled[9999] == 29997);
    CHECK(plait::map(numbers(0), [](int x) { return x; }).empty());
    CHECK(plait::map(numbers(3), [](int x) { return x == 1; }) ==
          std::vector<bool>{false, true, false});
    const std::map<std::string, std::size_t> counts{{"a", 0}, {std::string(1, '\0'), 99}};
    CHECK(plait::map(counts, [](const auto &entry) {
              return std::string(entry.second, entry.first[0]);
          }) == std::vector<std::string>{std::string(99, '\0'), ""});
    const int few[] = {1, 2};
    CHECK(plait::map(few, [](int x) { return point{1, 2, {0, 0, x}}; })[1].tags[2] == 2);

    fails_at(4321, "100% bad 4321", [] { plait::map(numbers(100000), picky); });
    fails_at(4321, "100% bad 4321",
             [] { plait::map(numbers(5000), [](int x) { return std::to_string(picky(x)); }); });
    fails_at(0, "one that is no std::exception",
             [] { plait::map(numbers(2), [](int) -> int { throw 7; }); });
    fails_at(1, "100% bad 4321", [] {
        plait::map(numbers(2), [](int x) { return plait::map(numbers(x == 1 ? 5000 : 1), picky); });
    });
}

void reductions()
{
    const auto inverse = [](int x) { return 1.0 / (x + 1); };
    const double sum = plait::reduce(numbers(100000), 1.0, std::plus<>(), inverse);
    {
        const plait::scope serial("backend=serial");
        CHECK(sum == plait::reduce(numbers(100000), 1.0, std::plus<>(), inverse));
    }
    CHECK(plait::reduce(numbers(100000), 5L, std::plus<>()) == 4999950005L);
    CHECK(plait::reduce(numbers(0), 5, std::plus<>()) == 5);
    CHECK(plait::reduce(numbers(4), std::string(">"), std::plus<>(),
                        [](int x) { return std::to_string(x); }) == ">0123");
    fails_at(4321, "100% bad 4321", [] { plait::reduce(numbers(9000), 0L, std::plus<>(), picky); });
}

long fibonacci(int n)
{
    if (n < 2)
        return n;
    long a = 0;
    long b = 0;
    plait::both([&] { a = fibonacci(n - 1); }, [&] { b = fibonacci(n - 2); });
    return a + b;
}

/* These give the same on every backend, by staying in this process. */
void in_this_process()
{
    const auto owned = plait::map(numbers(50), [](int x) { return std::make_unique<int>(x); });
    CHECK(*owned[49] == 49);
    const auto pids = plait::map(numbers(2), [](int) { return named{{1, 0, {getpid()}}, "x"}; });
    CHECK(pids[1].where.tags[0] == getpid());

    std::vector<std::size_t> squares(3000);
    plait::for_each(squares.size(), [&](std::size_t i) { squares[i] = i * i; });
    CHECK(squares[2999] == std::size_t{2999} * 2999);
    fails_at(4321, "100% bad 4321",
             [] { plait::for_each(9000, [](std::size_t i) { picky(static_cast<int>(i)); }); });

    CHECK(fibonacci(20) == 6765);
    bool ran = false;
    fails_at(PLAIT_NO_INDEX, "100% bad 4321",
             [&] { plait::both([] { picky(4321); }, [&] { ran = true, picky(4328); }); });
    CHECK(ran);

    CHECK(*plait::submit([] { return std::make_unique<int>(4); }).get() == 4);
    std::atomic<bool> done{false};
    static_cast<void>(plait::submit([&] { done = true; }));
    CHECK(done);
}

void futures()
{
    auto number = plait::submit([text = std::string("abc")] { return text.size(); });
    auto text = plait::submit([] { return std::string(5000, 'x'); });
    CHECK(number.wait() && number.get() == 3 && text.get() == std::string(5000, 'x'));
    CHECK(thrown_by([&] { number.get(); }).code() == PLAIT_EINVAL);
    fails_at(0, "100% bad 4321", [] { plait::submit([] { return picky(4321); }).get(); });
}

void locks()
{
    plait::mutex mutex("cxx");
    const auto others_can = [&](bool shared) {
        return plait::submit([&] {
                   return shared ? std::shared_lock(mutex, std::try_to_lock).owns_lock()
                                 : std::unique_lock(mutex, std::try_to_lock).owns_lock();
               })
            .get();
    };
    {
        const std::lock_guard writer(mutex);
        mutex.check();
        CHECK(mutex.token() != 0 && !others_can(true));
    }
    {
        const std::shared_lock reader(mutex, std::chrono::seconds(60));
        CHECK(reader.owns_lock() && others_can(true) && !others_can(false));
        CHECK(thrown_by([&] { mutex.lock(); }).code() == PLAIT_EDEADLOCK);
    }
    CHECK(others_can(false));
    CHECK(thrown_by([&] { mutex.check(); }).code() == PLAIT_ESTATE);
}

void crashes()
{
    plait::options singly;
    singly.batch = 1;
    const plait::error error = thrown_by([&] {
        plait::map(
            numbers(900), [](int x) { return x == 777 ? raise(SIGKILL) : 0; }, singly);
    });
    CHECK(error.code() == PLAIT_ECRASHED && error.index() == 777);
    CHECK(error.cause()->signal == SIGKILL);
}

} // namespace

int main(int argc, char **argv)
try {
    if (plait_is_worker() != 0)
        return plait_serve();
    CHECK(argc == 2);
    const std::string offers = argv[1];
    CHECK(thrown_by([] { const plait::scope bad("workers=many"); }).code() == PLAIT_ECONFIG);
    tasks();
    in_this_process();
    if (offers == "tasks") {
        CHECK(thrown_by([] { plait::map(numbers(2), picky); }).code() == PLAIT_EUNSUPPORTED);
        return 0;
    }
    maps();
    reductions();
    futures();
    locks();
    if (offers == "forks")
        crashes();
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
