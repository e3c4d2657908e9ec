#include "client/lib/connection.h"

#include "optics/base/common.h"
#include "proto/base/text.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

struct http_connection {
    struct connection connection;
    const char *url;
    CURL *curl;
    struct curl_slist *headers;
};

/* NULL when memory runs out. */
static char *url_for(const struct http_connection *http, const struct outbound *message)
{
    struct text text;
    if (!text_open(&text))
        return NULL;
    FILE *out = text.out;
    size_t base = strlen(http->url);
    fprintf(out, "%.*s%s", (int)base - (base > 0 && http->url[base - 1] == '/'), http->url,
            message->path);
    bool ok = true;
    for (const char *const *option = message->options; ok && *option; option++) {
        char *word = curl_easy_escape(http->curl, *option, 0);
        ptrdiff_t i = option - message->options;
        ok = word && fprintf(out, "%c%s", i == 0 ? '?' : i % 2 ? '=' : '&', word) > 0;
        curl_free(word);
    }
    char *url = text_finish(&text);
    if (ok)
        return url;
    free(url);
    return NULL;
}

static CURLcode perform(CURL *curl, const char *url, const struct outbound *message, FILE *body)
{
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
    curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    if (strcmp(message->method, "GET") != 0) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)message->size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS,
                         message->size ? (const char *)message->body : "");
    }
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, message->method);
    return curl_easy_perform(curl);
}

static bool send_message(struct connection *connection, const struct outbound *message,
                         struct flatd_reply *reply, struct error *err)
{
    struct http_connection *http = CONTAINER_OF(connection, struct http_connection, connection);
    char *url = url_for(http, message);
    struct text body;
    CURLcode outcome = CURLE_OUT_OF_MEMORY;
    if (url && text_open(&body)) {
        outcome = perform(http->curl, url, message, body.out);
        reply->body = text_finish(&body);
        reply->size = body.size;
        if (!reply->body)
            outcome = CURLE_OUT_OF_MEMORY;
    }
    free(url);
    long status = 0;
    curl_easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &status);
    reply->status = (int)status;
    if (outcome == CURLE_OK)
        return true;
    free(reply->body);
    return error_set(err, ERR_SYSTEM_FAILURE, "no answer from %s: %s; is flatd running there?",
                     http->url, curl_easy_strerror(outcome));
}

static void close_connection(struct connection *connection)
{
    struct http_connection *http = CONTAINER_OF(connection, struct http_connection, connection);
    curl_easy_cleanup(http->curl);
    curl_slist_free_all(http->headers);
    free(http);
}

struct connection *http_connection_open(const struct flatd_settings *peer, struct error *err)
{
    const char *url = peer->url;
    struct http_connection *http = malloc(sizeof *http);
    CURL *curl = http ? curl_easy_init() : NULL;
    if (!curl) {
        free(http);
        error_no_memory(err);
        return NULL;
    }
    *http =
        (struct http_connection){{.send = send_message, .close = close_connection},
                                 url,
                                 curl,
                                 curl_slist_append(NULL, "Content-Type: application/octet-stream")};
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, http->headers);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "flatctl/" FLATD_VERSION);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(peer->timeout_s * 1e3));
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)MIB);
    if (*peer->token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, peer->token);
    }
    if (*peer->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, peer->ca_file);
        /* Otherwise libcurl also trusts the system's folder of authorities. */
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    /* A lab's web proxy cannot reach this host's loopback. */
    if (!getenv("no_proxy") && !getenv("NO_PROXY"))
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "localhost,127.0.0.1,::1");
    return &http->connection;
}
