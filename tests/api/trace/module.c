/* A library with a failing item. It is built in two ways, neither with debug information. */
#include <plait.h>

int (*module_fail)(const plait_call *call, const char *format, ...);

__attribute__((noinline)) static int HELPER(const plait_call *call)
{
    const volatile int value = module_fail(call, "in a module");
    return value;
}

int module_item(const plait_call *call)
{
    const volatile int value = HELPER(call);
    return value;
}
