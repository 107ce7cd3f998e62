/* A build names the code and data of an object, and of the program's own libraries that it links.
 */
#ifndef PL_BUILD_H
#define PL_BUILD_H

#include "common/image.h"

#define PL_BUILD_SIZE 65

/* It takes the loader's lock on its list of objects, and may read files. */
void pl_build_name(const pl_image *image, char build[PL_BUILD_SIZE]);

#endif
