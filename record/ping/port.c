/* Sends and receives. On a busy core this thread may wake milliseconds after a datagram came, so it
 * goes by the time that the kernel stamped on it. */
#include "record/ping/port.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "log/ticks.h"
#include "record/descriptor.h"

#define SECOND_NS INT64_C(1000000000)

/* The stamps are the wall clock's, which time keeping slews by less than a part in this many. */
enum { SLEW_PARTS = 1000, READING_NS = 20000, IPV4_AT = 12 };

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static int64_t to_ns(struct timespec time)
{
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

/* The kernel's own wall clock, whatever is preloaded. It is read first, so that a delay between the
 * two readings makes arrivals seem later, never earlier. */
static struct clock_pair read_clocks(void)
{
    struct timespec wall;
    syscall(SYS_clock_gettime, CLOCK_REALTIME, &wall);
    return (struct clock_pair){to_ns(wall), ticks_read_ns(CLOCK_MONOTONIC_RAW)};
}

bool port_read_endpoint(const struct sockaddr *address, struct endpoint *endpoint)
{
    if (address->sa_family == AF_INET6) {
        const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)address;
        *endpoint = (struct endpoint){v6->sin6_addr, ntohs(v6->sin6_port)};
    } else if (address->sa_family == AF_INET) {
        const struct sockaddr_in *v4 = (const struct sockaddr_in *)address;
        *endpoint = (struct endpoint){.address.s6_addr = {[10] = 0xff, 0xff}, ntohs(v4->sin_port)};
        memcpy(endpoint->address.s6_addr + IPV4_AT, &v4->sin_addr, sizeof v4->sin_addr);
    }
    return address->sa_family == AF_INET6 || address->sa_family == AF_INET;
}

static socklen_t write_address(int family, const struct endpoint *endpoint, union address *address)
{
    if (family == AF_INET6) {
        address->v6 = (struct sockaddr_in6){AF_INET6, htons(endpoint->port), 0, endpoint->address};
        return sizeof address->v6;
    }
    address->v4 = (struct sockaddr_in){AF_INET, htons(endpoint->port)};
    memcpy(&address->v4.sin_addr, endpoint->address.s6_addr + IPV4_AT, sizeof address->v4.sin_addr);
    return sizeof address->v4;
}

static int open_socket(int family)
{
    int fd = (int)syscall(SYS_socket, family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && family == AF_INET6)
        syscall(SYS_setsockopt, fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    return fd;
}

bool port_open(struct port *port, uint16_t number)
{
    *port = (struct port){open_socket(AF_INET6), AF_INET6, .last_empty = read_clocks()};
    if (port->fd < 0)
        port->fd = open_socket(port->family = AF_INET);

    union address address;
    struct endpoint own = {.port = number};
    socklen_t length = write_address(port->family, &own, &address);
    if (port->fd < 0 || syscall(SYS_bind, port->fd, &address, length) < 0 ||
        syscall(SYS_getsockname, port->fd, &address, &length) < 0) {
        port_close(port);
        return false;
    }
    syscall(SYS_setsockopt, port->fd, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int));
    port_read_endpoint(&address.any, &own);
    port->number = own.port;
    return true;
}

void port_close(struct port *port)
{
    descriptor_close(port->fd);
    port->fd = -1;
}

void port_send(const struct port *port, const struct endpoint *to, const void *bytes, size_t size)
{
    union address address;
    socklen_t length = write_address(port->family, to, &address);
    if (port->family == AF_INET6 || IN6_IS_ADDR_V4MAPPED(&to->address))
        syscall(SYS_sendto, port->fd, bytes, size, MSG_NOSIGNAL, &address, length);
}

/* How long the datagram has surely been waiting: 0 without a stamp, or if the wall clock has been
 * set since the queue was last empty. */
static int64_t waited_ns(const struct port *port, struct msghdr *message, struct clock_pair now)
{
    const struct cmsghdr *header = CMSG_FIRSTHDR(message);
    struct timespec stamp;
    if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_TIMESTAMPNS)
        return 0;
    memcpy(&stamp, CMSG_DATA(header), sizeof stamp);
    int64_t age_ns = now.unix_ns - to_ns(stamp), since_ns = now.raw_ns - port->last_empty.raw_ns;
    int64_t slewed_ns = llabs(now.unix_ns - port->last_empty.unix_ns - since_ns);
    if (age_ns < 0 || age_ns > since_ns || slewed_ns > since_ns / SLEW_PARTS + READING_NS)
        return 0;
    return age_ns - age_ns / SLEW_PARTS;
}

ssize_t port_receive(struct port *port, void *bytes, size_t size, struct endpoint *from,
                     int64_t *arrived_ns)
{
    union address address = {.any.sa_family = AF_UNSPEC};
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(struct timespec))];
    } control;
    struct msghdr message = {.msg_name = &address,
                             .msg_namelen = sizeof address,
                             .msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t length = syscall(SYS_recvmsg, port->fd, &message, MSG_DONTWAIT);
    struct clock_pair now = read_clocks();
    if (length < 0 || !port_read_endpoint(&address.any, from)) {
        port->last_empty = now;
        return -1;
    }
    *arrived_ns = now.raw_ns - waited_ns(port, &message, now);
    return length;
}

void port_wait(const struct port *port, int64_t ns)
{
    struct pollfd watched = {.fd = port ? port->fd : -1, .events = POLLIN};
    struct timespec time = {ns / SECOND_NS, ns % SECOND_NS};
    if (ns > 0)
        syscall(SYS_ppoll, &watched, 1, &time, NULL, 0);
}

/* The only code that looks at bytes from the network. It has no state and makes no call. */

/* Takes the same time wherever they differ. */
static bool is_token(const struct token *a, const struct token *b)
{
    return b && ((a->words[0] ^ b->words[0]) | (a->words[1] ^ b->words[1])) == 0;
}

enum datagram_kind datagram_parse(const void *bytes, size_t size, const struct token *own,
                                  const struct token *asked, struct datagram *datagram)
{
    if (size != sizeof *datagram)
        return DATAGRAM_IGNORED;
    memcpy(datagram, bytes, size);
    if (datagram->kind == DATAGRAM_QUESTION && is_token(&datagram->token, own))
        return DATAGRAM_QUESTION;
    if (datagram->kind == DATAGRAM_ANSWER && is_token(&datagram->token, asked) &&
        datagram->sent_ns >= 0 && datagram->arrived_ns >= 0 &&
        datagram->answered_ns >= datagram->arrived_ns)
        return DATAGRAM_ANSWER;
    return DATAGRAM_IGNORED;
}
