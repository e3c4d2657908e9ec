/* flatctl: the command line, and the table of verbs. */
#include "client/flatctl/flatctl.h"

#include "client/flatctl/terminal.h"
#include "proto/measurement/measure_options.h"
#include "proto/options/flags.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_URL "http://127.0.0.1:6328"

const struct verb *const verbs[] = {
    &verb_measure,        &verb_watch,      &verb_list,       &verb_show,      &verb_export,
    &verb_tail,           &verb_statistics, &verb_status,     &verb_simulate,  &verb_absolute_plan,
    &verb_absolute_solve, &verb_combine,    &verb_rotation,   &verb_stitch,    &verb_homogeneity,
    &verb_match,          &verb_basis_put,  &verb_basis_list, &verb_basis_get, &verb_basis_delete,
    &verb_copy,           &verb_forward,    &verb_keygen,     &verb_complete};
const size_t verb_count = COUNT_OF(verbs);
const struct option_table no_flags;

#define AT(field) offsetof(struct invocation, field)

/* clang-format off */
static const struct option_def common_rows[] = {
    {"url", &option_text, AT(url), NULL, .max = 1023,
     .help = "The daemon: http://HOST:PORT, tcp://HOST:PORT for ZeroMQ, or unix:///PATH; $FLATD_URL, else " DEFAULT_URL},
    {"json", &option_boolean, AT(json), "false", .help = "Print each answer as one line of JSON"},
    {"token_file", &option_text, AT(token_file), NULL, .max = 1023,
     .help = "A file whose first line is the bearer token; else $FLATD_TOKEN is the token"},
    {"ca_file", &option_text, AT(ca_file), NULL, .max = 1023,
     .help = "For HTTPS, the PEM certificate to trust; else the system's"},
    {"curve_server_key", &option_text, AT(curve_server_key), NULL, .max = CURVE_KEY_SIZE - 1,
     .help = "For ZeroMQ with CURVE, the daemon's public key"},
    {"curve_key_file", &option_text, AT(curve_key_file), NULL, .max = 1023,
     .help = "For ZeroMQ with CURVE, a file with this client's secret key"},
    {"timeout_s", &option_number, AT(timeout_s), "120", .min = 0.01, .max = 86400,
     .help = "How long to wait for each answer"},
    {"retry_s", &option_number, AT(retry_s), NULL, .min = 0, .max = 1e9,
     .help = "How long to keep trying a daemon that is full or has gone; unless given, 30, once it has answered at all"},
    {"version", &option_boolean, AT(version), "false", .help = "Print the version, and exit"},
    {"help", &option_boolean, AT(help), "false", .help = "Print this, and exit"},
};
/* clang-format on */

const struct option_table common_table = OPTION_TABLE(common_rows);

enum outcome complain(enum outcome outcome, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fflush(stdout);
    fputs("flatctl: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    return outcome;
}

enum outcome print_answer(json_t *answer)
{
    char *text = json_finish(answer);
    if (!text)
        return complain_of_memory();
    fputs(text, stdout);
    free(text);
    return OUTCOME_DONE;
}

static void print_help(const struct verb *verb, FILE *out)
{
    if (verb) {
        fprintf(out, "Usage: flatctl %s %s\n\n%s.\n\n", verb->name, verb->arguments, verb->summary);
        options_print_help(verb->flags, out);
    } else {
        fputs("Usage: flatctl [--url URL] [--json] VERB ...\n\n", out);
        for (size_t i = 0; i < COUNT_OF(verbs); i++)
            fprintf(out, "  %-15s %s\n", verbs[i]->name, verbs[i]->summary);
        fputs("\nflatctl VERB --help says more.\n\n", out);
    }
    options_print_help(&common_table, out);
    if (verb && verb->measures) {
        fputs("\nMeasurement options:\n", out);
        options_print_help(&measure_option_table, out);
    }
}

/* The first word from `start` on that is neither a flag nor the value of a common one. */
static int next_word(char *const *words, int count, int start)
{
    int i = start;
    for (; i < count && words[i][0] == '-'; i++) {
        const struct option_def *flag =
            options_find(&common_table, words[i] + strspn(words[i], "-"));
        i += flag && flag->type != &option_boolean;
    }
    return i;
}

/* A verb is one word or two. */
const struct verb *find_verb(char *const *words, int count, char start[VERB_START_SIZE])
{
    int first = next_word(words, count, 0), second = next_word(words, count, first + 1);
    char pair[2 * VERB_START_SIZE];
    *start = '\0';
    if (first >= count)
        return NULL;
    snprintf(start, VERB_START_SIZE, "%.60s ", words[first]);
    snprintf(pair, sizeof pair, "%s%s", start, second < count ? words[second] : "");
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (strcmp(strchr(verbs[i]->name, ' ') ? pair : words[first], verbs[i]->name) == 0)
            return verbs[i];
    return NULL;
}

static enum outcome refuse_verb(const char *start)
{
    char near[128] = "";
    for (size_t i = 0, used = 0; i < COUNT_OF(verbs); i++)
        if (strncmp(verbs[i]->name, start, strlen(start)) == 0)
            used += snprintf(near + used, sizeof near - used, "%s%s", used ? " or " : "",
                             verbs[i]->name);
    return complain(OUTCOME_USAGE, "there is no verb \"%.*s\"; %s%s", (int)strlen(start) - 1, start,
                    *near ? "use " : "see flatctl --help", near);
}

bool read_own_flags(const struct invocation *invocation, void *flags)
{
    struct error err;
    bool ok = options_parse(invocation->verb->flags, &invocation->own, flags, &err);
    if (!ok)
        complain(OUTCOME_USAGE, "%s", err.message);
    return ok;
}

/* Secrets never come from the command line, which any user of the host can read. */
static bool read_secrets(struct invocation *invocation, struct error *err)
{
    const char *token = getenv("FLATD_TOKEN");
    char *text = *invocation->token_file ? secret_read(invocation->token_file, err) : NULL,
         *rest = text;
    int line = 0;
    if (*invocation->token_file && !text)
        return false;
    if (text)
        token = secret_next_line(&rest, &line);
    snprintf(invocation->token, sizeof invocation->token, "%s", token ? token : "");
    secret_free(text);
    if (strpbrk(invocation->token, " \t\r\n"))
        return error_set(err, ERR_BAD_OPTION,
                         "the token holds a space; give the token alone, without read or write");
    if (!*invocation->curve_server_key != !*invocation->curve_key_file)
        return error_set(err, ERR_BAD_OPTION,
                         "--curve-server-key and --curve-key-file go together");
    return !*invocation->curve_key_file ||
           secret_read_curve_key(invocation->curve_key_file, invocation->curve_secret, err);
}

struct flatd *connect_to(const struct invocation *invocation, const char *url)
{
    double retry_s = invocation->retry_s;
    struct flatd *client = flatd_open(&(struct flatd_settings){
        url, invocation->token, invocation->ca_file, invocation->curve_server_key,
        invocation->curve_secret, invocation->timeout_s,
        isnan(retry_s) ? 0
        : retry_s > 0  ? retry_s
                       : -1,
        isnan(retry_s)});
    if (!client)
        complain_of_memory();
    return client;
}

static bool read_command(struct invocation *invocation, const struct verb *verb, struct error *err)
{
    struct settings common = {0};
    const struct flag_group groups[] = {
        {&common_table, &common, false},
        {verb ? verb->flags : &common_table, &invocation->own, true},
        {verb && verb->measures ? &measure_option_table : &no_flags, &invocation->options, true}};
    struct measure_options checked;
    bool ok =
        flags_parse(invocation->words, &invocation->word_count, groups, COUNT_OF(groups), err) &&
        options_parse(&common_table, &common, invocation, err) &&
        options_parse(&measure_option_table, &invocation->options, &checked, err) &&
        read_secrets(invocation, err);
    settings_clear(&common);
    const char *url = getenv("FLATD_URL");
    if (!*invocation->url)
        snprintf(invocation->url, sizeof invocation->url, "%s", url && *url ? url : DEFAULT_URL);
    return ok;
}

static enum outcome run(struct invocation *invocation)
{
    char start[VERB_START_SIZE];
    const struct verb *verb = invocation->verb =
        find_verb(invocation->words, invocation->word_count, start);
    if (!verb && *start)
        return refuse_verb(start);
    struct error err;
    if (!read_command(invocation, verb, &err))
        return complain(OUTCOME_USAGE, "%s", err.message);
    if (invocation->version) {
        puts("flatctl " FLATD_VERSION);
        return OUTCOME_DONE;
    }
    if (invocation->help || !verb) {
        print_help(verb, invocation->help ? stdout : stderr);
        return invocation->help ? OUTCOME_DONE : OUTCOME_USAGE;
    }
    int own_words = strchr(verb->name, ' ') ? 2 : 1;
    invocation->words += own_words;
    invocation->word_count -= own_words;
    invocation->client = connect_to(invocation, invocation->url);
    return invocation->client ? verb->run(invocation) : OUTCOME_REFUSED;
}

int main(int argc, char **argv)
{
    static const int statuses[] = {
        [OUTCOME_DONE] = 0,        [OUTCOME_REFUSED] = 1,          [OUTCOME_USAGE] = 2,
        [OUTCOME_UNREACHABLE] = 3, [OUTCOME_OUT_OF_TOLERANCE] = 4, [OUTCOME_UNDECIDED] = 5};
    struct invocation invocation = {.words = argv + 1, .word_count = argc - 1};
    json_watch_allocations();
    enum outcome outcome = terminal_escape_controls() ? run(&invocation) : complain_of_memory();
    flatd_close(invocation.client);
    settings_clear(&invocation.own);
    settings_clear(&invocation.options);
    if (fflush(stdout) != 0 || ferror(stdout))
        outcome = complain(OUTCOME_REFUSED, "the output could not be written");
    return statuses[outcome];
}
