/* Parts with '|' between them, as a ZeroMQ request. Whatever it is given must come back. */
#include "tests/fuzz/fuzz.h"

#include "daemon/api/service.h"
#include "daemon/zmq/message.h"

#include <string.h>

static void on_answered(struct request *request)
{
    require(request->response.text);
}

/* Enough of a service to admit requests, though not to run them. */
static struct service *service_once(void)
{
    static struct service service;
    static struct backend backend;
    struct error err;
    if (!service.pool) {
        require(options_parse(&config_table, &(struct settings){0}, &service.config, &err));
        service.access = access_new(&service.config, &err);
        service.pool = pool_new(MIB, &backend, NULL, NULL);
        service.gateway = (struct gateway){&service, &service.config, service.access, service.pool};
        service.prometheus = prometheus_new();
        require(admission_init(&service.admission, 4, MIB));
    }
    return &service;
}

static void add_part(struct message *message, const uint8_t *data, size_t size)
{
    zmq_msg_t part;
    require(zmq_msg_init_size(&part, size) == 0);
    memcpy(zmq_msg_data(&part), data, size);
    message_add(message, &part);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct service *service = service_once();
    struct message message = {0};
    require(message_open(&message, &service->gateway, on_answered));
    add_part(&message, (const uint8_t *)"peer", 4);
    for (size_t start = 0, i = 0; i <= size; i++)
        if (i == size || data[i] == '|') {
            add_part(&message, data + start, i - start);
            start = i + 1;
        }
    struct error err;
    if (!message_admit(&message, &err))
        respond_problem(&message.request, &err);
    message_close(&message);
    require(service->requests == 0 && admission_count(&service->admission) == 0 &&
            pool_stats(service->pool).used_bytes == 0);
    return 0;
}
