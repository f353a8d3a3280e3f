/* Any bytes as a datagram to the clock port, and as another host's card. Nothing is sent. */
#include <string.h>

#include "record/ping/address_file.h"
#include "tests/fuzz/fuzz.h"

static const struct token own = {{0x1122334455667788, 42}}, asked = {{7, 0x0102030405060708}};

static const char *try_datagram(const uint8_t *bytes, size_t size)
{
    struct datagram datagram;
    EXPECT(datagram_parse(bytes, size, &own, NULL, &datagram) != DATAGRAM_ANSWER);
    enum datagram_kind kind = datagram_parse(bytes, size, &own, &asked, &datagram);
    if (kind == DATAGRAM_IGNORED)
        return "ignored";
    const struct token *token = kind == DATAGRAM_QUESTION ? &own : &asked;
    EXPECT(size == sizeof datagram && memmem(bytes, size, token, sizeof *token));
    EXPECT(kind == DATAGRAM_QUESTION || datagram.answered_ns >= datagram.arrived_ns);
    return kind == DATAGRAM_QUESTION ? "question" : "answer";
}

static const char *try_card(const uint8_t *bytes)
{
    static const struct card here = {.network = 1, .address_count = 1};
    struct card card;
    struct endpoint endpoints[CARD_ADDRESSES];
    memcpy(&card, bytes, sizeof card);
    if (!card_is_valid(&card))
        return "ignored";
    EXPECT(strnlen(card.clock_id, sizeof card.clock_id) < sizeof card.clock_id);
    int count = card_endpoints(&card, &here, endpoints);
    EXPECT(count <= CARD_ADDRESSES);
    for (int i = 0; i < count; i++)
        EXPECT(endpoints[i].port && !IN6_IS_ADDR_UNSPECIFIED(&endpoints[i].address));
    return "card";
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *taken_as = try_datagram(bytes, size);
    fprintf(stderr, "%s\n", size < sizeof(struct card) ? taken_as : try_card(bytes));
    return 0;
}
