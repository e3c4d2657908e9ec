/* xxHash, with the processor's widest vectors where the library can choose them. */
#pragma once

#ifdef HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif
