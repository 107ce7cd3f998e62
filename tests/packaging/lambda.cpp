#include <plait.hpp>

#include <cstdio>

int main()
try {
    std::printf("%d\n", plait::map(std::vector{2, 3}, [](int x) { return x * x; })[1]);
} catch (const std::exception &error) {
    std::puts(error.what());
    return 1;
}
