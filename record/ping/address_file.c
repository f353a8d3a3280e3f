/* Describes this host to the others, and picks from their descriptions the addresses to try. */
#include "record/ping/address_file.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "record/ping/descriptors.h"

enum { CARD_MAGIC = 0x3163706d };

static const struct in6_addr ipv4_loopback = {.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};

static uint64_t identify_network(void)
{
    char boot[40] = "", network[48] = "";
    int fd = descriptors_open(AT_FDCWD, "/proc/sys/kernel/random/boot_id", O_RDONLY, 0);
    bool known = fd >= 0 && syscall(SYS_read, fd, boot, sizeof boot - 1) > 0 &&
                 readlink("/proc/self/ns/net", network, sizeof network - 1) > 0;
    descriptors_close(fd);
    return known ? hash_text(hash_text(0, boot), network) : 0;
}

static bool has_address(const struct card *card, const struct in6_addr *address)
{
    for (int i = 0; i < card->address_count; i++)
        if (memcmp(&card->addresses[i], address, sizeof *address) == 0)
            return true;
    return false;
}

/* A link-local address means something else on every link. */
static bool is_link_local(const struct in6_addr *address)
{
    return IN6_IS_ADDR_LINKLOCAL(address) ||
           (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == 169 &&
            address->s6_addr[13] == 254);
}

static void add_addresses(struct card *card, const struct ifaddrs *interfaces, int family)
{
    for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
        struct endpoint own;
        if (at->ifa_addr && at->ifa_addr->sa_family == family &&
            (at->ifa_flags & (IFF_UP | IFF_RUNNING | IFF_LOOPBACK)) == (IFF_UP | IFF_RUNNING) &&
            port_read_endpoint(at->ifa_addr, &own) && !is_link_local(&own.address) &&
            !has_address(card, &own.address) && card->address_count < CARD_ADDRESSES)
            card->addresses[card->address_count++] = own.address;
    }
}

bool card_make(struct card *card, const char *clock_id)
{
    struct ifaddrs *interfaces;
    *card = (struct card){.magic = CARD_MAGIC, .network = identify_network()};
    snprintf(card->clock_id, sizeof card->clock_id, "%s", clock_id);
    if (getifaddrs(&interfaces) == 0) {
        add_addresses(card, interfaces, AF_INET);
        add_addresses(card, interfaces, AF_INET6);
        freeifaddrs(interfaces);
    }
    return syscall(SYS_getrandom, &card->token, sizeof card->token, 0) == sizeof card->token;
}

bool card_is_valid(const struct card *card)
{
    return card->magic == CARD_MAGIC && card->port && card->address_count <= CARD_ADDRESSES &&
           card->clock_id[0] && memchr(card->clock_id, '\0', sizeof card->clock_id);
}

int card_endpoints(const struct card *other, const struct card *own,
                   struct endpoint endpoints[CARD_ADDRESSES])
{
    int count = 0;
    if (own->network && other->network == own->network) {
        endpoints[count++] = (struct endpoint){ipv4_loopback, other->port};
        return count;
    }
    /* An address that both have, such as a container bridge's, would lead back here. */
    for (int i = 0; i < other->address_count; i++)
        if (!has_address(own, &other->addresses[i]))
            endpoints[count++] = (struct endpoint){other->addresses[i], other->port};
    return count;
}
