#ifndef PLAIT_TREE_H
#define PLAIT_TREE_H

#include <plait/base.h>

#endif
