/* flatctl: the command line, and the table of verbs. */
#include "client/flatctl.h"

#include "proto/flags.h"
#include "proto/measure_options.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_URL "http://127.0.0.1:6328"

static const struct verb *const verbs[] = {&verb_measure,       &verb_simulate,
                                           &verb_absolute_plan, &verb_absolute_solve,
                                           &verb_copy,          &verb_keygen};
const struct option_table no_flags;

#define AT(field) offsetof(struct invocation, field)

/* clang-format off */
static const struct option_def common_rows[] = {
    {"url", &option_text, AT(url), NULL, .max = 1023,
     .help = "The daemon: http://HOST:PORT, or tcp://HOST:PORT for ZeroMQ; $FLATD_URL, else " DEFAULT_URL},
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
    {"version", &option_boolean, AT(version), "false", .help = "Print the version, and exit"},
    {"help", &option_boolean, AT(help), "false", .help = "Print this, and exit"},
};
/* clang-format on */

static const struct option_table common_table = OPTION_TABLE(common_rows);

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
        return complain(OUTCOME_REFUSED, "memory ran out");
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
static int next_word(const struct invocation *invocation, int start)
{
    char **words = invocation->words;
    int i = start;
    for (; i < invocation->word_count && words[i][0] == '-'; i++) {
        const struct option_def *flag =
            options_find(&common_table, words[i] + strspn(words[i], "-"));
        i += flag && flag->type != &option_boolean;
    }
    return i;
}

/* A verb is one word or two. Leaves *verb NULL when no word is given. */
static bool find_verb(const struct invocation *invocation, const struct verb **verb)
{
    int first = next_word(invocation, 0), second = next_word(invocation, first + 1);
    *verb = NULL;
    if (first >= invocation->word_count)
        return true;
    const char *word = invocation->words[first];
    char pair[64], near[128] = "";
    snprintf(pair, sizeof pair, "%s %s", word,
             second < invocation->word_count ? invocation->words[second] : "");
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        const char *name = verbs[i]->name;
        size_t used = strlen(near), length = strcspn(name, " ");
        if (strcmp(name[length] ? pair : word, name) == 0)
            *verb = verbs[i];
        else if (strncmp(pair, name, length + 1) == 0)
            snprintf(near + used, sizeof near - used, "%s%s", used ? " or " : "", name);
    }
    if (!*verb)
        complain(OUTCOME_USAGE, "there is no verb \"%s\"; %s%s", word,
                 *near ? "use " : "see flatctl --help", near);
    return *verb != NULL;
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

struct connection *connect_to(const struct invocation *invocation, const char *url,
                              struct error *err)
{
    return connection_open(&(struct peer){url, invocation->token, invocation->ca_file,
                                          invocation->curve_server_key, invocation->curve_secret,
                                          invocation->timeout_s},
                           err);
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
    const struct verb *verb;
    if (!find_verb(invocation, &verb))
        return OUTCOME_USAGE;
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
    return verb->run(invocation);
}

int main(int argc, char **argv)
{
    struct invocation invocation = {.words = argv + 1, .word_count = argc - 1};
    enum outcome outcome = run(&invocation);
    if (invocation.connection)
        invocation.connection->close(invocation.connection);
    settings_clear(&invocation.own);
    settings_clear(&invocation.options);
    if (fflush(stdout) != 0 || ferror(stdout))
        return complain(OUTCOME_REFUSED, "the output could not be written");
    return outcome;
}
