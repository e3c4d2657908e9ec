/* xxHash. Where the library can choose the processor's widest vectors, long inputs go much faster.
 */
#pragma once

#ifdef HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif
