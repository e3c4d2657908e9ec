#include "client/connection.h"

#include "optics/common.h"
#include "proto/text.h"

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
static char *url_for(const struct http_connection *http, const struct call *call)
{
    struct text text;
    if (!text_open(&text))
        return NULL;
    FILE *out = text.out;
    size_t base = strlen(http->url);
    fprintf(out, "%.*s%s", (int)base - (base > 0 && http->url[base - 1] == '/'), http->url,
            call->path);
    bool ok = true;
    for (int i = 0; ok && i < call->options->count; i++) {
        const struct setting *option = &call->options->items[i];
        char *value = curl_easy_escape(http->curl, option->value, 0);
        ok = value && fprintf(out, "%c%s=%s", i ? '&' : '?', option->name, value) > 0;
        curl_free(value);
    }
    char *url = text_finish(&text);
    if (ok)
        return url;
    free(url);
    return NULL;
}

static CURLcode perform(CURL *curl, const char *url, const struct call *call, FILE *body)
{
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
    curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    if (strcmp(call->method, "GET") != 0) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->body.size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS,
                         call->body.size ? (const char *)call->body.data : "");
    }
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
    return curl_easy_perform(curl);
}

static bool send_call(struct connection *connection, const struct call *call, struct reply *reply,
                      struct error *err)
{
    struct http_connection *http = CONTAINER_OF(connection, struct http_connection, connection);
    *reply = (struct reply){0};
    char *url = url_for(http, call);
    struct text body;
    CURLcode outcome = CURLE_OUT_OF_MEMORY;
    if (url && text_open(&body)) {
        outcome = perform(http->curl, url, call, body.out);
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

struct connection *http_connection_open(const struct peer *peer, struct error *err)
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
        (struct http_connection){{send_call, close_connection},
                                 url,
                                 curl,
                                 curl_slist_append(NULL, "Content-Type: application/octet-stream")};
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, http->headers);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "flatctl/" FLATD_VERSION);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(peer->timeout_s * 1e3));
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)MIB);
    if (*peer->token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, peer->token);
    }
    if (*peer->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, peer->ca_file);
    /* A lab's web proxy cannot reach this host's loopback. */
    if (!getenv("no_proxy") && !getenv("NO_PROXY"))
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "localhost,127.0.0.1,::1");
    return &http->connection;
}
