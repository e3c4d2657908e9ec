/* flatd: the command line. */
#include "daemon/base/access.h"
#include "daemon/base/log.h"
#include "daemon/serve.h"
#include "daemon/store/audit.h"
#include "daemon/store/backup.h"
#include "proto/options/flags.h"

#include <stdlib.h>

enum { EXIT_USAGE = 2 };

struct command {
    char config[PATH_TEXT_MAX + 1], backup[PATH_TEXT_MAX + 1];
    bool check_state, check_config, version, help;
};

#define AT(field) offsetof(struct command, field)

/* clang-format off */
static const struct option_def command_rows[] = {
    {"config", &option_text, AT(config), NULL, .max = PATH_TEXT_MAX,
     .help = "An INI file with any of the keys below; flags override it"},
    {"backup", &option_text, AT(backup), NULL, .max = PATH_TEXT_MAX,
     .help = "Copy the state folder to this new one, and exit; a daemon may be running on it"},
    {"check_state", &option_boolean, AT(check_state), "false",
     .help = "Check the state folder's database and every frame in it, and exit; a daemon may be running on it"},
    {"check_config", &option_boolean, AT(check_config), "false", .help = "Print the settings in force, and exit"},
    {"version", &option_boolean, AT(version), "false", .help = "Print the version, and exit"},
    {"help", &option_boolean, AT(help), "false", .help = "Print this, and exit"},
};
/* clang-format on */

static const struct option_table command_table = OPTION_TABLE(command_rows);

static bool read_command(char **words, int count, struct command *command, struct settings *keys,
                         struct error *err)
{
    struct settings own = {0};
    const struct flag_group groups[] = {{&command_table, &own, false},
                                        {&config_table, keys, false}};
    bool ok = flags_parse(words, &count, groups, COUNT_OF(groups), err) &&
              (count == 0 || error_set(err, ERR_BAD_OPTION,
                                       "\"%s\" is not a flag; see flatd --help", words[0])) &&
              options_parse(&command_table, &own, command, err);
    settings_clear(&own);
    return ok;
}

static void print_help(void)
{
    puts("Usage: flatd [--FLAG VALUE]...\n\n"
         "Fits Zernike terms to phase maps sent over HTTP, ZeroMQ or shared memory, and answers\n"
         "with the coefficients, PV and RMS.\n");
    options_print_help(&command_table, stdout);
    puts("\nConfiguration keys:");
    options_print_help(&config_table, stdout);
}

static bool check_config(const struct config *config, struct error *err)
{
    struct access *access = access_new(config, err);
    if (access)
        config_print(config, stdout);
    access_free(access);
    return access != NULL;
}

static int run_command(const struct command *command, const struct settings *keys,
                       struct error *err)
{
    if (command->help || command->version) {
        if (command->help)
            print_help();
        else
            puts("flatd " FLATD_VERSION);
        return EXIT_SUCCESS;
    }
    const char *path = *command->config ? command->config : NULL;
    struct config config;
    if (!config_load(path, keys, &config, err))
        return EXIT_USAGE;
    if (command->check_config)
        return check_config(&config, err) ? EXIT_SUCCESS : EXIT_USAGE;
    bool ok = *command->backup       ? backup_make(config.state_dir, command->backup, err)
              : command->check_state ? audit_folder(config.state_dir, err)
                                     : serve(&config, path, keys, err);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    struct command command;
    struct settings keys = {0};
    struct error err;
    int status = read_command(argv + 1, argc - 1, &command, &keys, &err)
                     ? run_command(&command, &keys, &err)
                     : EXIT_USAGE;
    if (status != EXIT_SUCCESS)
        log_problem(&err, "", NULL, NULL);
    settings_clear(&keys);
    return status;
}
