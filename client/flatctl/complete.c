/* flatctl complete: what may come next on a command line, from the same tables as the rest. */
#include "client/flatctl/flatctl.h"
#include "proto/measurement/measure_options.h"

static void offer(const char *before, const char *word, size_t length, const char *typed)
{
    char text[256];
    snprintf(text, sizeof text, "%s%.*s", before, (int)length, word);
    for (char *c = text + strlen(before); *before == '-' && *c; c++)
        *c = (char)(*c == '_' ? '-' : *c);
    if (strncmp(text, typed, strlen(typed)) == 0)
        puts(text);
}

static void offer_values(const struct option_def *option, const char *typed)
{
    const char *comma = option->type == &option_keyword_set ? strrchr(typed, ',') : NULL;
    char before[128];
    snprintf(before, sizeof before, "%.*s", comma ? (int)(comma + 1 - typed) : 0, typed);
    for (int i = 0; i < option->keywords.count; i++)
        offer(before, option_keyword_name(option, i), strlen(option_keyword_name(option, i)),
              typed);
}

/* `start` is empty, or the first word of some verbs that have two, and a space. */
static void offer_verbs(const char *start, const char *typed)
{
    for (size_t i = 0; i < verb_count; i++) {
        const char *name = verbs[i]->name, *word = name + strlen(start);
        size_t length = strncmp(name, start, strlen(start)) == 0 ? strcspn(word, " ") : 0;
        if (length > 0 &&
            (i == 0 || strncmp(verbs[i - 1]->name, name, word - name + length + 1) != 0))
            offer("", word, length, typed);
    }
}

static enum outcome run(struct invocation *invocation)
{
    if (invocation->word_count == 0)
        return complain(OUTCOME_USAGE,
                        "give the words so far after --, and last the one being typed");
    int count = invocation->word_count - 1;
    const char *typed = invocation->words[count], *last = count ? invocation->words[count - 1] : "";
    char start[VERB_START_SIZE];
    const struct verb *verb = find_verb(invocation->words, count, start);
    const struct option_table *tables[] = {&common_table, verb ? verb->flags : &no_flags,
                                           verb && verb->measures ? &measure_option_table
                                                                  : &no_flags};
    for (size_t i = 0; i < COUNT_OF(tables) && strncmp(last, "--", 2) == 0; i++) {
        const struct option_def *option = options_find(tables[i], last + 2);
        if (option && option->type != &option_boolean) {
            offer_values(option, typed);
            return OUTCOME_DONE;
        }
    }
    for (size_t i = 0; i < COUNT_OF(tables) && *typed == '-'; i++)
        for (const struct option_def *row = tables[i]->rows;
             row && row < tables[i]->rows + tables[i]->count; row++)
            if (i < 2 || !options_find(tables[1], row->name))
                offer("--", row->name, strlen(row->name), typed);
    if (!verb)
        offer_verbs(start, typed);
    return OUTCOME_DONE;
}

const struct verb verb_complete = {
    "complete", "-- WORD...", "List what the last word may be, for a shell's completion",
    &no_flags,  run,          false};
