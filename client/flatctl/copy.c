/* flatctl copy: one node's masks, bases, calibrations and profiles, put on others. */
#include "client/flatctl/ask.h"

#include <string.h>

/* Profiles last, since they may name the others. */
static const struct collection {
    const char *name;
    const char *content; /* below an item's own path */
    bool replaceable;
} collections[] = {{"masks", "", true},
                   {"bases", "", true},
                   {"calibrations", "/bundle", false},
                   {"profiles", "", true}};

struct copy_flags {
    char to[4096];
    bool replace;
};

/* clang-format off */
static const struct option_def rows[] = {
    {"to", &option_text, offsetof(struct copy_flags, to), NULL, .max = 4095,
     .help = "The URLs of the nodes to copy to, with commas between"},
    {"replace", &option_boolean, offsetof(struct copy_flags, replace), "false",
     .help = "Replace what has the same name there, but differs"},
};
/* clang-format on */

static const struct option_table flag_table = OPTION_TABLE(rows);

/* Sets *sums to an object of each name's checksum, which is null for unfinished work. */
static enum outcome list(struct node node, const char *collection, json_t **sums)
{
    char path[32];
    snprintf(path, sizeof path, "/v1/%s", collection);
    json_t *answer, *item;
    enum outcome outcome = ask_get(node, node.url, path, &answer);
    json_t *items = json_object_get(answer, collection);
    size_t i;
    *sums = json_is_array(items) ? json_object() : NULL;
    json_array_foreach (items, i, item)
        json_object_set(*sums, json_string_value(json_object_get(item, "name")),
                        json_object_get(item, "sha256"));
    if (outcome == OUTCOME_DONE && !*sums)
        outcome = complain(OUTCOME_UNREACHABLE, "%s answered, but not as flatd would", node.url);
    json_decref(answer);
    return outcome;
}

static enum outcome copy_one(struct node from, struct node to, const char *item, const char *below)
{
    char path[160], label[1400];
    struct flatd_reply content, stored = {0};
    snprintf(path, sizeof path, "%s%s", item, below);
    snprintf(label, sizeof label, "%s on %.1200s", item, from.url);
    enum outcome outcome = ask(from, label, &(struct call){"GET", path, .options = NULL}, &content);
    snprintf(label, sizeof label, "%s on %.1200s", item, to.url);
    if (outcome == OUTCOME_DONE)
        outcome =
            ask(to, label,
                &(struct call){"PUT", path, NULL, {(const uint8_t *)content.body, content.size}},
                &stored);
    if (outcome == OUTCOME_DONE)
        printf("%s: copied to %s\n", item, to.url);
    flatd_reply_clear(&stored);
    flatd_reply_clear(&content);
    return outcome;
}

static enum outcome copy_collection(struct node from, struct node to,
                                    const struct collection *collection, bool replace)
{
    json_t *here = NULL, *there = NULL, *sum;
    const char *name;
    enum outcome worst = list(from, collection->name, &here);
    if (worst == OUTCOME_DONE)
        worst = list(to, collection->name, &there);
    json_object_foreach (there ? here : NULL, name, sum) {
        char path[128];
        snprintf(path, sizeof path, "/v1/%s/%s", collection->name, name);
        json_t *existing = json_object_get(there, name);
        if (json_is_null(sum))
            printf("%s: left out, since it is not done\n", path);
        else if (json_equal(existing, sum))
            printf("%s: already on %s\n", path, to.url);
        else if (existing && !(replace && collection->replaceable))
            worst =
                max_int(worst, complain(OUTCOME_REFUSED, "%s differs on %s; %s", path, to.url,
                                        collection->replaceable
                                            ? "--replace would overwrite it"
                                            : "it is never replaced, but can be deleted there"));
        else if (worst != OUTCOME_UNREACHABLE)
            worst = max_int(worst, copy_one(from, to, path, collection->content));
    }
    json_decref(here);
    json_decref(there);
    return worst;
}

static enum outcome run(struct invocation *invocation)
{
    struct copy_flags flags;
    if (!read_own_flags(invocation, &flags))
        return OUTCOME_USAGE;
    if (!*flags.to || invocation->word_count > 0)
        return complain(OUTCOME_USAGE, "name the other nodes with --to URL,URL");
    struct node from = own_node(invocation);
    enum outcome worst = OUTCOME_DONE;
    char *rest;
    for (const char *url = strtok_r(flags.to, ", ", &rest); url;
         url = strtok_r(NULL, ", ", &rest)) {
        struct node to = {url, connect_to(invocation, url)};
        enum outcome outcome = to.client ? OUTCOME_DONE : OUTCOME_UNREACHABLE;
        for (size_t i = 0; i < COUNT_OF(collections) && outcome != OUTCOME_UNREACHABLE; i++)
            outcome = max_int(outcome, copy_collection(from, to, &collections[i], flags.replace));
        flatd_close(to.client);
        worst = max_int(worst, outcome);
    }
    return worst;
}

const struct verb verb_copy = {
    "copy",
    "--to URL[,URL]... [--replace]",
    "Copy this node's masks, bases, calibrations and profiles to other nodes",
    &flag_table,
    run,
    false};
