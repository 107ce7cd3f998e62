#include "config.h"

#include <plait/base.h>

const char *plait_version(void)
{
    return PACKAGE_VERSION;
}
