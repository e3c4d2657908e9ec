/* Command lines: --name VALUE or --name=VALUE, for any row of some option tables. */
#pragma once

#include "proto/options/option.h"

/* Flags that match this table's rows go to these settings. */
struct flag_group {
    const struct option_table *table;
    struct settings *settings;
    bool once; /* a repeated flag is an error; otherwise it replaces the earlier one */
};

/*
 * A boolean flag needs no value. The first table with a name takes it. The other words move to the
 * front of `words`; *count becomes their number.
 */
bool flags_parse(char **words, int *count, const struct flag_group *groups, int group_count,
                 struct error *err);
