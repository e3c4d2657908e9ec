/*
 * flatctl forward: a node's results, each copied once into the site's database. All that it must
 * remember is in that database and changes in one statement, so any signal may end it at any time.
 */
#include "client/flatctl/ask.h"
#include "client/flatctl/forward/site.h"
#include "proto/measurement/report.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define HISTORY "/v1/measurements"
#define DELETIONS "/v1/deletions"
#define RESULTS_IN_PAGE "200"

/* After trouble, the pause is this many times interval_s. */
#define PATIENCE 5

struct forward_flags {
    char database[4096];
    double interval_s;
    bool once;
};

#define AT(field) offsetof(struct forward_flags, field)

/* clang-format off */
static const struct option_def rows[] = {
    {"database", &option_text, AT(database), NULL, .max = 4095,
     .help = "The PostgreSQL database, with no password: its name, 'host=HOST dbname=NAME' or postgresql://USER@HOST/NAME; else $PGDATABASE or $PGSERVICE"},
    {"interval_s", &option_number, AT(interval_s), "1", .min = 0.01, .max = 3600, .help = "The pause between looks"},
    {"once", &option_boolean, AT(once), "false", .help = "Exit when the database has caught up, or at the first trouble"},
};
/* clang-format on */

static const struct option_table flag_table = OPTION_TABLE(rows);

struct forwarder {
    struct invocation *invocation;
    struct forward_flags flags;
    struct postgres site;
    json_t *info;               /* the node's, as of the last look */
    long long added;            /* since it last caught up */
    bool has_worked;            /* so a refusal is not a mistake in the set-up */
    bool report_due;            /* at the start, and after trouble */
    bool has_set_aside;         /* any result */
    char trouble[MESSAGE_SIZE]; /* the last that was reported, while it lasts */
};

/* Takes the answer's JSON. As with the database, ERR_BUSY is trouble that may pass by itself. */
static bool fail_as_answered(struct answer answer, struct error *err)
{
    const char *detail = report_text(answer.json, "detail");
    if (answer.outcome == OUTCOME_UNREACHABLE)
        error_format(err, ERR_BUSY, "the node cannot be read: %s", detail);
    else if (strcmp(report_text(answer.json, "code"), error_codes[ERR_STORE_REPLACED].code) == 0)
        error_format(err, ERR_STORE_REPLACED, "%s", detail);
    else
        error_format(err, ERR_FORBIDDEN, "the node refuses the forwarder: %s", detail);
    json_decref(answer.json);
    return false;
}

/* The place's names last until the next call. */
static bool identify_node(struct forwarder *forwarder, struct site_place *place, struct error *err)
{
    struct answer answer = ask_quietly(own_node(forwarder->invocation),
                                       &(struct call){"GET", "/v1/info", .options = NULL}, "node");
    if (answer.outcome != OUTCOME_DONE)
        return fail_as_answered(answer, err);
    json_decref(forwarder->info);
    forwarder->info = answer.json;
    return json_unpack(answer.json, "{ss s{ss}}", "node", &place->node, "store", "id",
                       &place->store) == 0 ||
           error_set(err, ERR_BAD_REQUEST, "%s gives no id for its store; upgrade flatd there",
                     forwarder->invocation->url);
}

/* `side` is before or after. `limit` may be NULL. */
static bool fetch(const struct forwarder *forwarder, const char *path, const char *side,
                  long long bound, const char *limit, struct flatd_reply *reply, struct error *err)
{
    struct settings query = {0};
    char number[NUMBER_TEXT_SIZE];
    snprintf(number, sizeof number, "%lld", bound);
    bool ok = settings_put(&query, side, number, err) &&
              (!limit || settings_put(&query, "limit", limit, err));
    if (ok) {
        struct answer answer = ask_for_reply(own_node(forwarder->invocation),
                                             &(struct call){"GET", path, .options = &query}, reply);
        ok = answer.outcome == OUTCOME_DONE || fail_as_answered(answer, err);
    }
    settings_clear(&query);
    return ok;
}

/* The deletions come last, so that they include any that came before these results. */
static bool copy_page(struct forwarder *forwarder, const struct site_place *place,
                      struct page_receipt *receipt, struct error *err)
{
    struct flatd_reply results = {0}, witness = {0}, deletions = {0};
    long long before_last_deletion = place->last_deletion > 0 ? place->last_deletion - 1 : 0;
    bool ok =
        fetch(forwarder, HISTORY, "after", place->last_seq, RESULTS_IN_PAGE, &results, err) &&
        fetch(forwarder, HISTORY, "before", place->last_seq + 1, "1", &witness, err) &&
        fetch(forwarder, DELETIONS, "after", before_last_deletion, NULL, &deletions, err) &&
        site_add_page(&forwarder->site, place,
                      (struct site_page){results.body, witness.body, deletions.body}, receipt, err);
    flatd_reply_clear(&results);
    flatd_reply_clear(&witness);
    flatd_reply_clear(&deletions);
    if (ok || err->code != ERR_STORE_REPLACED)
        return ok;
    *receipt = (struct page_receipt){.outcome = PAGE_ROLLED_BACK};
    return true;
}

static const char *plural(long long count)
{
    return count == 1 ? "" : "s";
}

static void take_receipt(struct forwarder *forwarder, const char *node,
                         const struct page_receipt *receipt)
{
    forwarder->has_worked = true;
    forwarder->added += receipt->added;
    forwarder->has_set_aside |= receipt->set_aside > 0;
    if (receipt->gone > 0)
        complain(OUTCOME_DONE, "%s has deleted %lld result%s, which cannot be forwarded", node,
                 receipt->gone, plural(receipt->gone));
    if (receipt->set_aside > 0)
        complain(OUTCOME_REFUSED,
                 "the database would not take %lld result%s of %s; see the table flatd.set_aside",
                 receipt->set_aside, plural(receipt->set_aside), node);
}

/*
 * A store that has been restored, copied or replaced has a new id, and so is read from its start.
 * Its began_after would not do: that tells of the last restore, and we may have missed several.
 */
static bool catch_up(struct forwarder *forwarder, struct site_place *place, struct error *err)
{
    struct postgres *site = &forwarder->site;
    if ((!site->connection && !site_open(site, err)) || !identify_node(forwarder, place, err))
        return false;
    for (struct page_receipt receipt = {.outcome = PAGE_MORE}; receipt.outcome != PAGE_CAUGHT_UP;) {
        if (!site_find_place(site, place, err) || !copy_page(forwarder, place, &receipt, err))
            return false;
        if (receipt.outcome == PAGE_OTHER_STORE)
            return error_set(err, ERR_BUSY,
                             "the store at %s changed while it was read; if that is a proxy, give "
                             "each node a forwarder of its own",
                             forwarder->invocation->url);
        take_receipt(forwarder, place->node, &receipt);
        if (receipt.outcome == PAGE_ROLLED_BACK) {
            complain(OUTCOME_DONE,
                     "%s no longer has the history that was forwarded; reading it from its start",
                     place->node);
            if (!site_rewind(site, place, err) || !identify_node(forwarder, place, err))
                return false;
        }
    }
    return true;
}

static void report_caught_up(const struct forwarder *forwarder, const char *node)
{
    long long added = forwarder->added;
    if (forwarder->invocation->json)
        print_answer(json_pack("{ss sI}", "node", node, "forwarded", (json_int_t)added));
    else
        printf("%s: caught up, with %lld result%s forwarded\n", node, added, plural(added));
    fflush(stdout);
}

static enum outcome keep_forwarding(struct forwarder *forwarder)
{
    for (;;) {
        struct site_place place;
        struct error err;
        bool ok = catch_up(forwarder, &place, &err);
        if (ok) {
            if (forwarder->report_due)
                report_caught_up(forwarder, place.node);
            if (forwarder->flags.once)
                return forwarder->has_set_aside ? OUTCOME_REFUSED : OUTCOME_DONE;
            forwarder->added = 0;
        } else {
            postgres_disconnect(&forwarder->site);
            if (forwarder->flags.once || (err.code != ERR_BUSY && !forwarder->has_worked))
                return complain(err.code == ERR_BUSY ? OUTCOME_UNREACHABLE : OUTCOME_REFUSED, "%s",
                                err.message);
            if (strcmp(err.message, forwarder->trouble) != 0)
                complain(OUTCOME_DONE, "waiting, because %s", err.message);
        }
        forwarder->report_due = !ok;
        snprintf(forwarder->trouble, sizeof forwarder->trouble, "%s", ok ? "" : err.message);
        struct timespec pause =
            timespec_at(forwarder->flags.interval_s * (ok ? 1 : PATIENCE) * 1e3);
        nanosleep(&pause, NULL);
    }
}

static enum outcome run(struct invocation *invocation)
{
    struct forwarder forwarder = {invocation, .report_due = true};
    const char *database = forwarder.flags.database,
               *given = settings_get(&invocation->own, "database");
    struct error err;
    /* This comes first, since a complaint of a flag would repeat its value. */
    if (!postgres_check_target(given ? given : "", &err))
        return complain(OUTCOME_USAGE, "%s", err.message);
    if (!read_own_flags(invocation, &forwarder.flags))
        return OUTCOME_USAGE;
    if (invocation->word_count > 0 || !(*database || getenv("PGDATABASE") || getenv("PGSERVICE")))
        return complain(OUTCOME_USAGE,
                        "name the database with --database, $PGDATABASE or $PGSERVICE, and the "
                        "node with --url");
    forwarder.site = (struct postgres){database, .timeout_s = invocation->timeout_s};
    enum outcome outcome = keep_forwarding(&forwarder);
    postgres_disconnect(&forwarder.site);
    json_decref(forwarder.info);
    return outcome;
}

const struct verb verb_forward = {"forward",
                                  "--database DATABASE [--once]",
                                  "Copy each of this node's results into PostgreSQL, exactly once",
                                  &flag_table,
                                  run,
                                  false};
