/* Right lambdas that use the C++ library, or with an argument a wrong one. */
#include <plait.hpp>

#include <iostream>
#include <map>
#include <sstream>

static std::string spell(int number)
{
    static const std::map<int, std::string> names{{0, "even"}, {1, "odd"}};
    std::ostringstream text;
    try {
        throw std::runtime_error(names.at(number % 2));
    } catch (const std::exception &thrown) {
        text << thrown.what() << number * 0.5;
    }
    std::cerr << "" << std::flush;
    return text.str();
}

static int with_scratch(int number)
{
    static std::vector<int> scratch(1);
    return scratch[0] = number;
}

int main(int argc, char **argv)
{
    const std::string mistake = argc > 1 ? argv[1] : "";
    const std::vector<int> numbers{1, 2, 3, 4};
    std::vector<int> seen(5);
    try {
        if (mistake == "capture")
            plait::map(numbers, [&](int x) { return seen[static_cast<std::size_t>(x)] = x; });
        if (mistake == "static")
            plait::map(numbers, with_scratch);
        plait::for_each(seen.size(), [&](std::size_t i) { seen[i] = 1; });
        std::cout << plait::map(numbers, spell)[2] << ' '
                  << plait::reduce(seen, 0, [](int a, int b) { return a + b; }) << '\n';
    } catch (const plait::error &failure) {
        std::cerr << failure.what() << '\n';
        return 1;
    }
}
