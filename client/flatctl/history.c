/* flatctl list, show and tail: results that have been measured already. */
#include "client/flatctl/ask.h"
#include "client/flatctl/terminal.h"
#include "proto/measurement/csv.h"
#include "proto/measurement/csv_table.h"
#include "proto/measurement/history_query.h"
#include "proto/measurement/report.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MEASUREMENTS "/v1/measurements"
enum { PAGE = 500, POLL_US = 200000 };

struct history_flags {
    struct history_query query;
    bool csv;
    unsigned columns;
};

#define AT(field) offsetof(struct history_flags, field)

/* Each verb has a run of these rows. */
/* clang-format off */
static const struct option_def rows[] = {
    CSV_COLUMNS_OPTION(AT(columns)),
    {"csv", &option_boolean, AT(csv), "false", .help = "Print CSV"},
    {"limit", &option_integer, AT(query.limit), NULL, .min = 0, .max = INT_MAX,
     .help = "Stop after so many, or 0 for never; unless given, 20 for list and 0 for tail"},
    HISTORY_FILTERS(struct history_flags),
};
/* clang-format on */

static const struct option_table list_table = OPTION_TABLE(rows),
                                 tail_table = {rows + 1, 2 + LABEL_FILTER_ROWS},
                                 show_table = {rows + 3, 1};

struct listing {
    struct invocation *invocation;
    struct history_flags flags;
    struct settings *query; /* the verb's own flags are the daemon's filters too */
    long left;
    bool headed;
    struct csv_table table; /* with further columns, the rows wait here for their heading */
    json_t *store;          /* for tail: the identity of the store whose seqs it follows */
};

static bool listing_open(struct listing *listing, struct invocation *invocation, int usual_limit)
{
    *listing = (struct listing){invocation, .query = &invocation->own};
    if (invocation->word_count > 0)
        complain(OUTCOME_USAGE, "%s takes only flags, as in --source gpi", invocation->verb->name);
    if (invocation->word_count > 0 || !read_own_flags(invocation, &listing->flags))
        return false;
    int limit =
        listing->flags.query.limit == OPTION_UNSET ? usual_limit : listing->flags.query.limit;
    listing->left = limit ? limit : LONG_MAX;
    settings_remove(listing->query, "csv");
    settings_remove(listing->query, "columns");
    listing->table.extras = invocation->json ? 0 : listing->flags.columns;
    listing->flags.csv |= listing->table.extras != 0;
    if (listing->flags.csv)
        terminal_expect_data();
    return true;
}

static void print_heading(struct listing *listing)
{
    if (!listing->headed && !listing->invocation->json && !listing->table.extras)
        (listing->flags.csv ? csv_print_heading : report_row_heading)(stdout);
    listing->headed = true;
}

/* False when memory runs out. */
static bool print_row(struct listing *listing, json_t *result)
{
    listing->left--;
    if (listing->table.extras)
        return csv_table_add(&listing->table, result);
    if (listing->invocation->json)
        print_answer(json_incref(result));
    else
        (listing->flags.csv ? csv_print_result : report_row)(result, stdout);
    return true;
}

static bool put_number(struct settings *query, const char *name, double value)
{
    char text[NUMBER_TEXT_SIZE];
    return settings_put(query, name, number_text(value, text), &(struct error){0});
}

static double seq_of(json_t *result)
{
    return json_number_or_nan(json_object_get(result, "seq"));
}

/*
 * Given the store that answers now, moves back to where it parted from the one that tail followed.
 * `ahead` says that it has not reached our seq. Returns whether the query changed.
 */
static bool follow_store(struct listing *listing, json_t *store, bool ahead)
{
    bool same =
        !ahead && (!store || json_is_null(listing->store) || json_equal(store, listing->store));
    double began_after = json_number_value(json_object_get(store, "began_after"));
    json_decref(listing->store);
    listing->store = store ? json_incref(store) : json_null();
    if (same || strtod(settings_get(listing->query, "after"), NULL) <= began_after)
        return false;
    complain(OUTCOME_DONE, "the store has been restored or replaced; going on after seq %.0f",
             began_after);
    return put_number(listing->query, "after", began_after);
}

static enum outcome ask_page(struct listing *listing, json_t **page)
{
    struct node node = own_node(listing->invocation);
    for (;;) {
        struct answer answer = ask_quietly(
            node, &(struct call){"GET", MEASUREMENTS, .options = listing->query}, "measurements");
        json_t *info = NULL;
        bool ahead = listing->store && answer.outcome != OUTCOME_DONE &&
                     strcmp(report_text(answer.json, "code"), "store_replaced") == 0 &&
                     ask_get(node, "the store", "/v1/info", &info) == OUTCOME_DONE,
             again =
                 listing->store && (ahead || answer.outcome == OUTCOME_DONE) &&
                 follow_store(listing, json_object_get(ahead ? info : answer.json, "store"), ahead);
        enum outcome outcome = again ? OUTCOME_DONE : tell("the history", answer);
        *page = !again && outcome == OUTCOME_DONE ? json_incref(answer.json) : NULL;
        json_decref(answer.json);
        json_decref(info);
        if (!again)
            return outcome;
    }
}

/* Leaves the query where the next page would start. */
static enum outcome print_pages(struct listing *listing)
{
    const char *onward = settings_get(listing->query, "after") ? "after" : "before";
    enum outcome outcome = OUTCOME_DONE;
    for (bool more = true;
         more && outcome == OUTCOME_DONE && listing->left > 0 && !ferror(stdout);) {
        json_t *page, *result;
        size_t i;
        if (!put_number(listing->query, "limit", fmin(PAGE, (double)listing->left)))
            return complain_of_memory();
        outcome = ask_page(listing, &page);
        if (page)
            print_heading(listing);
        json_array_foreach (json_object_get(page, "measurements"), i, result) {
            if (!print_row(listing, result) || !put_number(listing->query, onward, seq_of(result)))
                outcome = complain_of_memory();
        }
        more = json_is_number(json_object_get(page, "next"));
        json_decref(page);
        fflush(stdout);
    }
    return outcome;
}

static enum outcome list(struct invocation *invocation)
{
    struct listing listing;
    enum outcome outcome =
        listing_open(&listing, invocation, 20) ? print_pages(&listing) : OUTCOME_USAGE;
    if (outcome == OUTCOME_DONE && listing.table.extras && !csv_table_print(&listing.table, stdout))
        outcome = complain_of_memory();
    csv_table_clear(&listing.table);
    return outcome;
}

static bool has_labels(json_t *result, const struct history_query *query)
{
    for (int i = 0; i < LABEL_COUNT; i++) {
        const char *label = json_string_value(json_object_get(result, label_names[i])),
                   *prefix = i == LABEL_PART ? query->part_prefix : "";
        label = label ? label : "";
        if ((*query->labels[i] && strcmp(label, query->labels[i]) != 0) ||
            strncmp(label, prefix, strlen(prefix)) != 0)
            return false;
    }
    return true;
}

/* One with keep=none is not in the history, so it is only seen if it is the latest at a poll. */
static void print_unstored(struct listing *listing, json_t **seen)
{
    struct settings query = {0};
    const char *source = listing->flags.query.labels[LABEL_SOURCE];
    if (*source && !settings_add(&query, "source", source, &(struct error){0}))
        return;
    struct answer latest =
        ask_quietly(own_node(listing->invocation),
                    &(struct call){"GET", MEASUREMENTS "/latest", .options = &query}, "id");
    json_t *id = json_object_get(latest.json, "id");
    if (*seen && id && !json_equal(id, *seen) && isnan(seq_of(latest.json)) && listing->left > 0 &&
        has_labels(latest.json, &listing->flags.query))
        print_row(listing, latest.json);
    if (id || !*seen) {
        json_decref(*seen);
        *seen = id ? json_incref(id) : json_null();
    }
    json_decref(latest.json);
    settings_clear(&query);
    fflush(stdout);
}

static enum outcome start_at_newest(struct listing *listing)
{
    json_t *page;
    if (!put_number(listing->query, "limit", 1))
        return complain_of_memory();
    enum outcome outcome =
        ask_json(own_node(listing->invocation), "the history",
                 &(struct call){"GET", MEASUREMENTS, .options = listing->query}, &page);
    double newest = fmax(seq_of(json_array_get(json_object_get(page, "measurements"), 0)), 0);
    json_decref(page);
    return put_number(listing->query, "after", newest) ? outcome : complain_of_memory();
}

/* It polls, which works over both transports and misses nothing across a restart. */
static enum outcome tail(struct invocation *invocation)
{
    struct listing listing;
    if (!listing_open(&listing, invocation, 0))
        return OUTCOME_USAGE;
    listing.store = json_null();
    enum outcome outcome =
        isnan(listing.flags.query.after) ? start_at_newest(&listing) : OUTCOME_DONE;
    json_t *seen = NULL;
    if (outcome == OUTCOME_DONE)
        print_unstored(&listing, &seen);
    while (outcome == OUTCOME_DONE && (outcome = print_pages(&listing)) == OUTCOME_DONE &&
           listing.left > 0 && !ferror(stdout)) {
        print_unstored(&listing, &seen);
        usleep(POLL_US);
    }
    json_decref(seen);
    json_decref(listing.store);
    return outcome;
}

static enum outcome show(struct invocation *invocation)
{
    const char *id = invocation->word_count ? invocation->words[0] : "latest";
    char path[256];
    json_t *result;
    if (invocation->word_count > 1 || !is_path_segment(id))
        return complain(OUTCOME_USAGE, "name one measurement by its id, or none for the latest");
    snprintf(path, sizeof path, MEASUREMENTS "/%s", id);
    enum outcome outcome =
        ask_json(own_node(invocation), id, &(struct call){"GET", path, .options = &invocation->own},
                 &result);
    json_t *failure = json_object_get(result, "error");
    if (result && invocation->json)
        print_answer(json_incref(result));
    else if (json_object_get(result, "surface"))
        report_table(report_text(result, json_is_string(json_object_get(result, "part"))
                                             ? "part"
                                             : "received_at"),
                     result, stdout);
    else if (result)
        printf("%s: %s\n", report_text(result, "id"), report_text(result, "status"));
    if (failure)
        outcome = tell(id, (struct answer){OUTCOME_REFUSED, 0, failure});
    outcome = max_int(outcome, outcome_of_verdict(result));
    json_decref(result);
    return outcome;
}

const struct verb verb_list = {"list",
                               "[--source NAME] [--lot NAME] [--limit N] [--csv]",
                               "List stored results, newest first",
                               &list_table,
                               list,
                               false},
                  verb_show = {"show",      "[ID]", "Print one result, or the latest",
                               &show_table, show,   false},
                  verb_tail = {"tail",
                               "[--source NAME] [--after SEQ] [--csv]",
                               "Print each new result as it comes",
                               &tail_table,
                               tail,
                               false};
