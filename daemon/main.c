/* flatd: starts the service and its transports, and stops them in the reverse order. */
#include "daemon/http/server.h"
#include "daemon/log.h"
#include "daemon/signals.h"
#include "daemon/warm.h"
#include "daemon/zmq/router.h"
#include "proto/flags.h"

#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>

enum { EXIT_USAGE = 2 };

struct command {
    char config[PATH_TEXT_MAX + 1];
    bool check_config, version, help;
};

#define AT(field) offsetof(struct command, field)

/* clang-format off */
static const struct option_def command_rows[] = {
    {"config", &option_text, AT(config), NULL, .max = PATH_TEXT_MAX,
     .help = "An INI file with any of the keys below; flags override it"},
    {"check_config", &option_boolean, AT(check_config), "false", .help = "Print the settings in force, and exit"},
    {"version", &option_boolean, AT(version), "false", .help = "Print the version, and exit"},
    {"help", &option_boolean, AT(help), "false", .help = "Print this, and exit"},
};
/* clang-format on */

static const struct option_table command_table = OPTION_TABLE(command_rows);

static bool read_command(char **words, int count, struct command *command, struct config *config,
                         struct error *err)
{
    struct settings own = {0}, keys = {0};
    const struct flag_group groups[] = {{&command_table, &own, false},
                                        {&config_table, &keys, false}};
    bool ok = flags_parse(words, &count, groups, COUNT_OF(groups), err) &&
              (count == 0 || error_set(err, ERR_BAD_OPTION,
                                       "\"%s\" is not a flag; see flatd --help", words[0])) &&
              options_parse(&command_table, &own, command, err) &&
              config_load(*command->config ? command->config : NULL, &keys, config, err);
    settings_clear(&own);
    settings_clear(&keys);
    return ok;
}

static void print_help(void)
{
    puts("Usage: flatd [--FLAG VALUE]...\n\n"
         "Fits Zernike terms to phase maps sent over HTTP or ZeroMQ, and answers with the\n"
         "coefficients, PV and RMS.\n");
    options_print_help(&command_table, stdout);
    puts("\nConfiguration keys:");
    options_print_help(&config_table, stdout);
}

static bool serve(struct service *service, struct error *err)
{
    const struct config *config = &service->config;
    struct http_server *http = NULL;
    struct router *router = NULL;
    signals_catch();
    bool started = service_open(service, err) &&
                   (listener_is_off(config->http) || (http = http_start(service, err))) &&
                   (listener_is_off(config->zmq) || (router = router_start(service, err))) &&
                   warm_up(service, err) && lanes_start(service->lanes, err);
    if (started) {
        service->state = SERVICE_READY;
        log_line("ready: version %s on %s (%s)", FLATD_VERSION, service->backend->name,
                 service->backend->device);
        sd_notifyf(0, "READY=1\nSTATUS=Measuring on %s (%s)", service->backend->name,
                   service->backend->device);
        log_line("stopping on SIG%s", sigabbrev_np(signals_wait()));
        sd_notify(0, "STOPPING=1");
    }
    service_drain(service);
    router_stop(router);
    http_stop(http);
    service_close(service);
    return started;
}

int main(int argc, char **argv)
{
    static struct service service;
    struct command command;
    struct error err;
    if (!read_command(argv + 1, argc - 1, &command, &service.config, &err)) {
        log_line("%s", err.message);
        return EXIT_USAGE;
    }
    if (command.help) {
        print_help();
    } else if (command.version) {
        puts("flatd " FLATD_VERSION);
    } else if (command.check_config) {
        config_print(&service.config, stdout);
    } else if (!serve(&service, &err)) {
        log_line("%s", err.message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
