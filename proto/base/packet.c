#include "proto/base/packet.h"

#include "optics/base/common.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Alignment leaves room for two descriptors. The kernel closes any more. */
union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

static bool fail_with(int number)
{
    errno = number;
    return false;
}

bool packet_address(const char *path, struct sockaddr_un *address, struct error *err)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (*path != '/' || strlen(path) >= sizeof address->sun_path)
        return error_set(err, ERR_BAD_OPTION,
                         "the socket cannot be \"%.200s\"; its path must begin with / and have at "
                         "most %zu bytes",
                         path, sizeof address->sun_path - 1);
    memcpy(address->sun_path, path, strlen(path));
    return true;
}

static bool await(int socket, short event, double end_ms)
{
    for (double left_ms; (left_ms = end_ms - monotonic_ms()) > 0;) {
        int ready = poll(&(struct pollfd){socket, event, 0}, 1, (int)fmin(ceil(left_ms), INT_MAX));
        if (ready > 0 || (ready < 0 && errno != EINTR))
            return ready > 0;
    }
    return fail_with(ETIMEDOUT);
}

bool packet_await(int socket, double end_ms)
{
    return await(socket, POLLIN, end_ms);
}

void packet_lay_out(struct packet *packet, const char *head, const void *body, size_t size,
                    int descriptor)
{
    *packet = (struct packet){{PACKET_SIGNATURE, strlen(head), size},
                              {{&packet->prefix, sizeof packet->prefix},
                               {(void *)head, strlen(head)},
                               {(void *)body, size}},
                              descriptor};
}

/* Gives how many bytes are still to go. */
static size_t mark_sent(struct packet *packet, size_t sent)
{
    size_t left = 0;
    for (struct iovec *each = packet->unsent; each < packet->unsent + COUNT_OF(packet->unsent);
         each++) {
        size_t step = sent < each->iov_len ? sent : each->iov_len;
        if (step > 0)
            *each = (struct iovec){(char *)each->iov_base + step, each->iov_len - step};
        sent -= step;
        left += each->iov_len;
    }
    return left;
}

static ssize_t send_some(int socket, struct packet *packet)
{
    union control control = {0};
    struct msghdr message = {.msg_iov = packet->unsent, .msg_iovlen = COUNT_OF(packet->unsent)};
    if (packet->descriptor != NO_DESCRIPTOR) {
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(control.room + CMSG_LEN(0), &packet->descriptor, sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    ssize_t sent = sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0)
        packet->descriptor = NO_DESCRIPTOR;
    return sent < 0 && errno == EAGAIN ? 0 : sent;
}

bool packet_send(int socket, struct packet *packet, double end_ms)
{
    for (size_t left = mark_sent(packet, 0); left > 0;) {
        ssize_t sent = send_some(socket, packet);
        if (sent < 0 || ((left = mark_sent(packet, sent)) > 0 && !await(socket, POLLOUT, end_ms)))
            return false;
    }
    return true;
}

/* Turns the outcome of a read that did not wait into that of packet_receive_some. */
static ssize_t count_of(ssize_t received)
{
    if (received == 0)
        errno = ECONNRESET;
    return received > 0 ? received : errno == EAGAIN ? 0 : -1;
}

ssize_t packet_receive_some(int socket, void *to, size_t most)
{
    return count_of(recv(socket, to, most, MSG_DONTWAIT));
}

bool packet_receive(int socket, void *to, size_t size, double end_ms)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = packet_receive_some(socket, (char *)to + done, size - done);
        if (count < 0 || ((done += count) < size && !packet_await(socket, end_ms)))
            return false;
    }
    return true;
}

/* Closes all but the first. */
static int descriptor_in(const union control *control)
{
    int first = NO_DESCRIPTOR, each;
    if (control->header.cmsg_level != SOL_SOCKET || control->header.cmsg_type != SCM_RIGHTS)
        return first;
    for (size_t at = CMSG_LEN(0); at + sizeof each <= control->header.cmsg_len; at += sizeof each) {
        memcpy(&each, control->room + at, sizeof each);
        if (first == NO_DESCRIPTOR)
            first = each;
        else
            close(each);
    }
    return first;
}

bool packet_receive_prefix(int socket, struct packet_prefix *prefix, int *descriptor, double end_ms)
{
    union control control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){prefix, sizeof *prefix},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t count = packet_await(socket, end_ms)
                        ? count_of(recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC))
                        : -1;
    *descriptor = descriptor_in(&control);
    return count >= 0 &&
           packet_receive(socket, (char *)prefix + count, sizeof *prefix - count, end_ms) &&
           (memcmp(prefix->signature, PACKET_SIGNATURE, sizeof prefix->signature) == 0 ||
            fail_with(EPROTO));
}
