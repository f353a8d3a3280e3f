/* The one socket: UDP on all of a host's addresses, IPv4 and IPv6. Nothing here blocks but
 * port_wait. IPv4 addresses are held in their IPv6 form, ::ffff:a.b.c.d. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct endpoint {
    struct in6_addr address;
    uint16_t port;
};

struct clock_pair {
    int64_t unix_ns, raw_ns;
};

struct port {
    int fd, family;
    uint16_t number;
    struct clock_pair last_empty; /* when no datagram was last found waiting */
};

/* Takes the port with this number, or any if it is 0. False, with errno, if that fails. */
bool port_open(struct port *port, uint16_t number);
void port_close(struct port *port);

/* A datagram that cannot be sent is simply lost. */
void port_send(const struct port *port, const struct endpoint *to, const void *bytes, size_t size);

/* Returns the next datagram's size, cut to `size`, or -1 if there is none. It came no later than
 * arrived_ns. */
ssize_t port_receive(struct port *port, void *bytes, size_t size, struct endpoint *from,
                     int64_t *arrived_ns);

/* Returns when a datagram has come or the time is up. With NULL it only sleeps. */
void port_wait(const struct port *port, int64_t ns);

/* False if the address is neither IPv4 nor IPv6. */
bool port_read_endpoint(const struct sockaddr *address, struct endpoint *endpoint);

/* What travels between hosts
 *
 * A question and its answer have one size, and both carry the token of
 * the host that is asked, which only those who can read its address file know. */

struct token {
    uint64_t words[2];
};

enum datagram_kind {
    DATAGRAM_IGNORED,
    DATAGRAM_QUESTION = 0x3f31706d,
    DATAGRAM_ANSWER = 0x2131706d
};

struct datagram {
    int64_t kind;
    struct token token;
    int64_t sent_ns;                 /* by the asker's clock */
    int64_t arrived_ns, answered_ns; /* by the other's; 0 in a question */
};

/* Takes any bytes. Only a question with our own token, or an answer with that of the host we ask
 * (NULL if none), is more than DATAGRAM_IGNORED. */
enum datagram_kind datagram_parse(const void *bytes, size_t size, const struct token *own,
                                  const struct token *asked, struct datagram *datagram);
