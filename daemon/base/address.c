#include "daemon/base/address.h"

#include "proto/options/option.h"

#include <arpa/inet.h>
#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

bool address_parse(const char *text, struct address *address, struct error *err)
{
    const char *colon = strrchr(text, ':');
    double port = -1;
    if (!colon || colon == text || strchr(text, '/') || !parse_number(colon + 1, &port) ||
        port < 0 || port > UINT16_MAX || port != floor(port))
        return error_set(
            err, ERR_BAD_OPTION,
            "http cannot be \"%s\"; it takes HOST:PORT, such as 127.0.0.1:6328, or off", text);
    int brackets = text[0] == '[' && colon[-1] == ']';
    snprintf(address->host, sizeof address->host, "%.*s", (int)(colon - text) - 2 * brackets,
             text + brackets);
    address->port = (int)port;
    return true;
}

/* Sets errno on failure. */
static int listen_on(const struct addrinfo *place)
{
    int listener = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), on = 1;
    if (listener < 0 || (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
                         bind(listener, place->ai_addr, place->ai_addrlen) == 0 &&
                         listen(listener, SOMAXCONN) == 0))
        return listener;
    int failure = errno;
    close(listener);
    errno = failure;
    return -1;
}

int address_listen(const struct address *address, struct error *err)
{
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *places;
    char port[NI_MAXSERV];
    snprintf(port, sizeof port, "%d", address->port);
    int failure = getaddrinfo(address->host, port, &wanted, &places);
    if (failure) {
        error_set(err, ERR_SYSTEM_FAILURE, "cannot listen on %.200s: %s", address->host,
                  gai_strerror(failure));
        return -1;
    }
    /* IPv4 where the name has both, since that is what most clients try. */
    const struct addrinfo *place = places;
    while (place->ai_family != AF_INET && place->ai_next)
        place = place->ai_next;
    int listener = listen_on(place);
    if (listener < 0)
        error_set(err, ERR_SYSTEM_FAILURE,
                  "cannot listen on %.200s port %d: %s; choose another with --http", address->host,
                  address->port, strerror(errno));
    freeaddrinfo(places);
    return listener;
}

bool address_url(int socket, const char *scheme, char url[ADDRESS_URL_SIZE], struct error *err)
{
    struct sockaddr_storage name = {0};
    socklen_t size = sizeof name;
    char host[64], port[NI_MAXSERV];
    if (getsockname(socket, (struct sockaddr *)&name, &size) != 0 || name.ss_family == AF_UNIX ||
        getnameinfo((struct sockaddr *)&name, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return error_set(err, ERR_SYSTEM_FAILURE, "the socket for HTTP must be a TCP one");
    bool six = name.ss_family == AF_INET6;
    snprintf(url, ADDRESS_URL_SIZE, "%s://%s%s%s:%s", scheme, six ? "[" : "", host, six ? "]" : "",
             port);
    return true;
}

bool address_is_local(const char *text)
{
    if (strncmp(text, "ipc://", 6) == 0)
        return true;
    const char *scheme_end = strstr(text, "://");
    text = scheme_end ? scheme_end + 3 : text;
    bool six = *text == '[';
    char host[64];
    snprintf(host, sizeof host, "%.*s", (int)strcspn(text + six, six ? "]" : ":"), text + six);
    struct in6_addr address;
    if (inet_pton(six ? AF_INET6 : AF_INET, host, &address) != 1)
        return strcmp(host, "localhost") == 0 || strcmp(host, "lo") == 0;
    return six ? IN6_IS_ADDR_LOOPBACK(&address) ||
                     (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == 127)
               : address.s6_addr[0] == 127;
}
