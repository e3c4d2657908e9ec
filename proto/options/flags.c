#include "proto/options/flags.h"

#include <assert.h>
#include <string.h>

enum { MOST_GROUPS = 4 };

static bool is_boolean(const char *word)
{
    bool value;
    return option_boolean.parse(NULL, word, &value);
}

static bool record(const struct flag_group *group, const char *name, const char *value,
                   struct error *err)
{
    return (group->once ? settings_add : settings_put)(group->settings, name, value, err);
}

/* Takes the flag at words[*at], and its value if that is the next word. */
static bool take_flag(char **words, int count, int *at, const struct flag_group *groups,
                      int group_count, struct error *err)
{
    const char *flag = words[*at] + 2, *equals = strchrnul(flag, '=');
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)(equals - flag), flag);
    const struct option_table *tables[MOST_GROUPS];
    assert(group_count <= MOST_GROUPS);
    for (int i = 0; i < group_count; i++) {
        tables[i] = groups[i].table;
        const struct option_def *option = options_find(tables[i], name);
        if (!option)
            continue;
        const char *next = *at + 1 < count ? words[*at + 1] : NULL;
        if (*equals)
            return record(&groups[i], option->name, equals + 1, err);
        if (option->type == &option_boolean && !(next && is_boolean(next)))
            return record(&groups[i], option->name, "true", err);
        if (!next || strncmp(next, "--", 2) == 0)
            return error_set(err, ERR_BAD_OPTION, "--%s needs a value", name);
        ++*at;
        return record(&groups[i], option->name, next, err);
    }
    return options_refuse_name(tables, group_count, name, err);
}

bool flags_parse(char **words, int *count, const struct flag_group *groups, int group_count,
                 struct error *err)
{
    static char help[] = "--help";
    int kept = 0;
    bool ended = false;
    for (int at = 0; at < *count; at++) {
        if (!ended && strcmp(words[at], "-h") == 0)
            words[at] = help;
        if (ended || strncmp(words[at], "--", 2) != 0)
            words[kept++] = words[at];
        else if (words[at][2] == '\0')
            ended = true;
        else if (!take_flag(words, *count, &at, groups, group_count, err))
            return false;
    }
    *count = kept;
    return true;
}
