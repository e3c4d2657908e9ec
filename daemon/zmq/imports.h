/*
 * A shared library calls another's functions through a table of addresses that the dynamic linker
 * fills in. Changing an entry redirects that one library's calls.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * For the loaded library whose file's name begins with `library`, while no thread is within it.
 * False unless all of its uses of the function now go to the replacement.
 */
bool imports_redirect(const char *library, const char *function, uintptr_t replacement);
