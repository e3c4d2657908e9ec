#include "daemon/base/config.h"

#include "daemon/base/address.h"
#include "daemon/base/config_file.h"
#include "daemon/base/log.h"

#include "optics/cpu/cpu.h"
#include "proto/base/packet.h"
#include "proto/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_AUTO_THREADS = 16, SPARE_CONNECTIONS = 16 };

/* SIDE or WIDTHxHEIGHT, then perhaps @CX:CY:RADIUS. */
static bool parse_warm_size(char *text, struct warm_size *size)
{
    char *circle = text;
    text = strsep(&circle, "@");
    for (char *c = circle; c && *c; c++)
        if (*c == ':')
            *c = ',';
    char *end;
    long width = strtol(text, &end, 10),
         height = tolower(*end) == 'x' ? strtol(end + 1, &end, 10) : width;
    size->width = (int)width;
    size->height = (int)height;
    return !*end && format_check_shape(width, height, &(struct error){0}) &&
           aperture_parse(circle ? circle : "inscribed", &size->aperture);
}

static bool parse_warm(const struct option_def *option, const char *text, void *field)
{
    (void)option;
    struct warm_list *warm = field;
    warm->count = 0;
    char list[1024], *rest;
    if (snprintf(list, sizeof list, "%s", names_equal(text, "none") ? "" : text) >=
        (int)sizeof list)
        return false;
    for (char *word = strtok_r(list, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest))
        if (warm->count == WARM_MAX || !parse_warm_size(word, &warm->sizes[warm->count++]))
            return false;
    return true;
}

static json_t *warm_to_json(const struct option_def *option, const void *field)
{
    (void)option;
    const struct warm_list *warm = field;
    char list[WARM_MAX * 128] = "none";
    int used = 0;
    for (int i = 0; i < warm->count; i++) {
        const struct warm_size *size = &warm->sizes[i];
        used += snprintf(list + used, sizeof list - used, "%s%dx%d", i ? ", " : "", size->width,
                         size->height);
        if (size->aperture.kind == APERTURE_GIVEN)
            used += snprintf(list + used, sizeof list - used, "@%.15g:%.15g:%.15g",
                             size->aperture.cx, size->aperture.cy, size->aperture.radius);
    }
    return json_string(list);
}

static void describe_warm(const struct option_def *option, FILE *out)
{
    (void)option;
    fprintf(out,
            "none, or a list of up to %d sizes, such as 1024, 640x480 or 640x480@320:240:200 with "
            "a circle",
            WARM_MAX);
}

static const struct option_type option_warm = {parse_warm, warm_to_json, .describe = describe_warm};
static const char *const backends[] = {"auto", "cuda", "cpu"};

#define AT(field) offsetof(struct config, field)

/* clang-format off */
static const struct option_def config_rows[] = {
    {"http", &option_text, AT(http), "127.0.0.1:6328", .max = ADDRESS_MAX,
     .help = "HOST:PORT for HTTP, or off; port 0 takes any free one"},
    {"zmq", &option_text, AT(zmq), "tcp://127.0.0.1:6329", .max = ADDRESS_MAX,
     .help = "The ZeroMQ endpoint for requests, or off"},
    {"publish", &option_text, AT(publish), "tcp://127.0.0.1:6330", .max = ADDRESS_MAX,
     .help = "The ZeroMQ endpoint that publishes results, or off"},
    {"socket", &option_text, AT(socket), "off", .max = ADDRESS_MAX,
     .help = "The path of a Unix socket for clients on this host, with frames in shared memory; or off"},
    {"state_dir", &option_text, AT(state_dir), NULL, .max = PATH_TEXT_MAX,
     .help = "The folder for results and kept frames; unless given, $STATE_DIRECTORY, $XDG_STATE_HOME/flatd or ~/.local/state/flatd"},
    {"node", &option_text, AT(node), NULL, .max = NODE_MAX,
     .help = "The name that begins each id, of letters, digits, '.', '_' and '-'; the host's unless given"},
    {"lab", &option_text, AT(lab), NULL, .max = LABEL_MAX,
     .help = "The laboratory's name, for its certificates"},
    {"backend", &option_keyword, AT(backend), "auto", KEYWORDS(backends),
     .help = "Where the work is done; auto falls back to the CPU, cuda refuses to"},
    {"device", &option_integer, AT(device), "0", .min = 0, .max = 63,
     .help = "Which GPU"},
    {"simd", &option_keyword, AT(simd), "auto", KEYWORDS(simd_names),
     .help = "The CPU's instruction set"},
    {"threads", &option_integer_or_auto, AT(threads), "auto", .min = 1, .max = 256,
     .help = "CPU threads that share one large frame; auto is one a core, up to 16"},
    {"lanes", &option_integer, AT(lanes), "3", .min = 1, .max = LANES_MAX,
     .help = "Frames measured at once; on a GPU, each lane has a stream"},
    {"warm", &option_warm, AT(warm), "none",
     .help = "Frame sizes to prepare before reporting ready"},
    {"pool_mib", &option_integer, AT(pool_mib), "2048", .min = 1, .max = 1 << 20,
     .help = "Memory for frames: uploading, waiting, decoded and recent"},
    {"recent_mib", &option_integer, AT(recent_mib), "512", .min = 0, .max = 1 << 20,
     .help = "How much of the pool recent frames may hold, for their maps"},
    {"cache_mib", &option_integer, AT(cache_mib), "128", .min = 0, .max = 1 << 20,
     .help = "Memory for warm plans, masks, bases, and maps that are being subtracted"},
    {"solve_mib", &option_integer, AT(solve_mib), "4096", .min = 1, .max = 1 << 20,
     .help = "Memory of the back end for a calibration with method=pixel"},
    {"decoders", &option_integer, AT(decoders), "2", .min = 1, .max = 64,
     .help = "HDF5, FITS, MATLAB, TIFF and zip files decoded at once, each in a process of its own"},
    {"decoder_mib", &option_integer, AT(decoder_mib), "1024", .min = 16, .max = 1 << 20,
     .help = "Memory for each of those, beside its copy of the file"},
    {"decoder_timeout_s", &option_number, AT(decoder_timeout_s), "30", .min = 0.1, .max = 3600,
     .help = "How long each of those may take"},
    {"decoder", &option_text, AT(decoder), NULL, .max = PATH_TEXT_MAX,
     .help = "The path of flatd-decoder; the one that came with flatd unless given"},
    {"queue_frames", &option_integer, AT(queue_frames), "256", .min = 1, .max = 4096,
     .help = "Requests that may be uploading, or waiting for a lane or the disk"},
    {"recent_results", &option_integer, AT(recent_results), "10000", .min = 1, .max = 1 << 20,
     .help = "Results held in memory, which is the only place for those with keep=none"},
    {"connections", &option_integer, AT(connections), "512", .min = 32, .max = 1 << 16,
     .help = "HTTP connections open at once, and as many on the Unix socket"},
    {"event_streams", &option_integer, AT(event_streams), "64", .min = 0, .max = 4096,
     .help = "Event streams open at once"},
    {"heartbeat_s", &option_number, AT(heartbeat_s), "10", .min = 0.1, .max = 3600,
     .help = "The longest silence on an event stream"},
    {"transfer_timeout_s", &option_number, AT(transfer_timeout_s), "600", .min = 1, .max = 86400,
     .help = "How long a whole upload, or the reading of a whole answer, may take"},
    {"stall_timeout_s", &option_number, AT(stall_timeout_s), "300", .min = 0.1, .max = 86400,
     .help = "How long one frame may hold a lane before the watchdog goes unfed, and how long a job waits for memory"},
    {"idle_timeout_s", &option_number, AT(idle_timeout_s), "60", .min = 1, .max = 86400,
     .help = "How long a connection may be silent, over HTTP or on the Unix socket with no buffer"},
    {"drain_timeout_s", &option_number, AT(drain_timeout_s), "30", .min = 0, .max = 3600,
     .help = "How long a shutdown waits for requests in progress"},
    {"retain_days", &option_number, AT(retain_days), NULL, .min = 1e-5, .max = 1e5,
     .help = "Delete measurements older than this; unless given, none is ever deleted"},
    {"retain_frames_days", &option_number, AT(retain_frames_days), NULL, .min = 1e-5, .max = 1e5,
     .help = "Delete kept frames older than this, and leave their results"},
    {"auto_frames_mib", &option_integer_or_auto, AT(auto_frames_mib), "auto", .min = 1, .max = 1 << 30,
     .help = "Disk for the frames that keep=auto keeps, past which the oldest go; auto is a tenth of the state folder's disk"},
    {"tokens_file", &option_text, AT(tokens_file), NULL, .max = PATH_TEXT_MAX,
     .help = "Bearer tokens, a line each: read TOKEN or write TOKEN; else the credential tokens"},
    {"tls_cert_file", &option_text, AT(tls_cert_file), NULL, .max = PATH_TEXT_MAX,
     .help = "A PEM certificate chain, which turns HTTP into HTTPS; else the credential tls_cert"},
    {"tls_key_file", &option_text, AT(tls_key_file), NULL, .max = PATH_TEXT_MAX,
     .help = "Its PEM private key; else the credential tls_key"},
    {"curve_key_file", &option_text, AT(curve_key_file), NULL, .max = PATH_TEXT_MAX,
     .help = "The daemon's CURVE secret key, which turns CURVE on for both ZeroMQ sockets; else the credential curve_key"},
    {"curve_clients_file", &option_text, AT(curve_clients_file), NULL, .max = PATH_TEXT_MAX,
     .help = "Clients' public keys, a line each: read KEY or write KEY; else the credential curve_clients"},
    {"allow_open", &option_boolean, AT(allow_open), "false",
     .help = "Listen beyond loopback with no tokens or CURVE"},
    {"hosts", &option_text, AT(hosts), NULL, .max = LIST_TEXT_MAX,
     .help = "More names by which a daemon without tokens may be addressed, with commas between"},
    {"cors_origins", &option_text, AT(cors_origins), NULL, .max = LIST_TEXT_MAX,
     .help = "Other origins whose pages may use the daemon, such as https://dash.example:8443, with commas between"},
};
/* clang-format on */

const struct option_table config_table = OPTION_TABLE(config_rows);

bool listener_is_off(const char *address)
{
    return names_equal(address, "off");
}

static bool resolve_node(char *node, struct error *err)
{
    if (node[0])
        return !node[text_name_length(node)] ||
               error_set(err, ERR_BAD_OPTION,
                         "node cannot be \"%s\"; it takes letters, digits, '.', '_' and '-'", node);
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    host[strcspn(host, ".")] = '\0';
    host[text_name_length(host)] = '\0';
    snprintf(node, NODE_MAX + 1, "%.*s", NODE_MAX, host[0] ? host : "flatd");
    return true;
}

static bool check_endpoint(const char *key, const char *endpoint, struct error *err)
{
    return listener_is_off(endpoint) || strncmp(endpoint, "tcp://", 6) == 0 ||
           strncmp(endpoint, "ipc://", 6) == 0 ||
           error_set(err, ERR_BAD_OPTION,
                     "%s cannot be \"%s\"; it takes tcp://HOST:PORT, ipc://PATH or off", key,
                     endpoint);
}

static bool check_listeners(const struct config *config, struct error *err)
{
    if (listener_is_off(config->http) && listener_is_off(config->zmq) &&
        listener_is_off(config->socket))
        return error_set(
            err, ERR_BAD_OPTION,
            "http and zmq are both off, and there is no socket, so no frame could come in");
    struct address address;
    return (listener_is_off(config->http) || address_parse(config->http, &address, err)) &&
           (listener_is_off(config->socket) ||
            packet_address(config->socket, &(struct sockaddr_un){0}, err)) &&
           check_endpoint("zmq", config->zmq, err) &&
           check_endpoint("publish", config->publish, err);
}

static bool resolve_state_dir(char *path, struct error *err)
{
    static const char *const places[][2] = {
        {"STATE_DIRECTORY", ""}, {"XDG_STATE_HOME", "/flatd"}, {"HOME", "/.local/state/flatd"}};
    for (size_t i = 0; !*path && i < COUNT_OF(places); i++) {
        const char *base = getenv(places[i][0]);
        if (base && *base == '/')
            snprintf(path, PATH_TEXT_MAX + 1, "%.*s%s", (int)strcspn(base, ":"), base,
                     places[i][1]);
    }
    return *path || error_set(err, ERR_BAD_OPTION,
                              "there is no home folder to keep results in; give state_dir");
}

static void resolve_credential(char *path, const char *name)
{
    const char *folder = getenv("CREDENTIALS_DIRECTORY");
    if (*path || !folder)
        return;
    snprintf(path, PATH_TEXT_MAX + 1, "%s/%s", folder, name);
    if (access(path, F_OK) != 0 && errno == ENOENT)
        *path = '\0';
}

static bool resolve_secrets(struct config *config, struct error *err)
{
    resolve_credential(config->tokens_file, "tokens");
    resolve_credential(config->tls_cert_file, "tls_cert");
    resolve_credential(config->tls_key_file, "tls_key");
    resolve_credential(config->curve_key_file, "curve_key");
    resolve_credential(config->curve_clients_file, "curve_clients");
    if (!*config->tls_cert_file != !*config->tls_key_file)
        return error_set(err, ERR_BAD_OPTION, "tls_cert_file and tls_key_file go together");
    return !*config->curve_key_file == !*config->curve_clients_file ||
           error_set(err, ERR_BAD_OPTION, "curve_key_file and curve_clients_file go together");
}

/* At the limit new clients hang, so what can wait for long must leave room for probes. */
static bool check_connections(const struct config *config, struct error *err)
{
    int needed = config->queue_frames + config->lanes + config->event_streams + SPARE_CONNECTIONS;
    return config->connections >= needed ||
           error_set(err, ERR_BAD_OPTION,
                     "connections must be at least %d, to leave room beside queue_frames, lanes "
                     "and event_streams",
                     needed);
}

bool config_load(const char *path, const struct settings *flags, struct config *config,
                 struct error *err)
{
    if (!options_parse(&config_table, &(struct settings){0}, config, err) ||
        (path && !config_file_read(path, &config_table, config, err)) ||
        !options_apply(&config_table, flags, config, err))
        return false;
    if (config->threads == OPTION_AUTO)
        config->threads = min_int(usable_cores(), MOST_AUTO_THREADS);
    return resolve_node(config->node, err) && resolve_state_dir(config->state_dir, err) &&
           resolve_secrets(config, err) && check_listeners(config, err) &&
           check_connections(config, err);
}

void config_print(const struct config *config, FILE *out)
{
    json_t *object = options_to_json(&config_table, config);
    struct settings settings = {0};
    settings_add_json(&settings, object, &(struct error){0});
    for (int i = 0; i < settings.count; i++)
        fprintf(out, "%s = %s\n", settings.items[i].name, settings.items[i].value);
    settings_clear(&settings);
    json_decref(object);
}

void config_log_fixed_changes(const struct config *running, const struct config *wanted)
{
    json_t *before = options_to_json(&config_table, running),
           *after = options_to_json(&config_table, wanted);
    for (const struct option_def *key = config_rows; key < config_rows + COUNT_OF(config_rows);
         key++) {
        json_t *old = json_object_get(before, key->name), *new = json_object_get(after, key->name);
        if (key->offset < AT(tokens_file) && (old || new) && !json_equal(old, new))
            log_line("the change to %s needs a restart", key->name);
    }
    json_decref(before);
    json_decref(after);
}
