/* Whether a watched file looks whole, by its content and by the folder's earlier tables. */
#pragma once

#include "client/flatctl/watch/journal.h"

/* Of a stack's bundle, that of the frame which looks least whole. */
struct appearance examine_content(const struct journal *journal, struct bytes content,
                                  const struct input_options *options);
