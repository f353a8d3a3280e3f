/* Any bytes as a datagram to the clock port, and as another host's address file. Nothing is sent.
 */
#include <string.h>

#include "record/ping/roster.h"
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

static const char *try_address_file(const uint8_t *bytes)
{
    static const struct address_file here = {.network = 1, .address_count = 1};
    struct address_file file;
    struct endpoint endpoints[MAX_HOST_ADDRESSES];
    memcpy(&file, bytes, sizeof file);
    if (!address_file_is_valid(&file))
        return "ignored";
    EXPECT(strnlen(file.clock_id, sizeof file.clock_id) < sizeof file.clock_id);
    int count = address_file_endpoints(&file, &here, endpoints);
    EXPECT(count <= MAX_HOST_ADDRESSES);
    for (int i = 0; i < count; i++)
        EXPECT(endpoints[i].port && !IN6_IS_ADDR_UNSPECIFIED(&endpoints[i].address));
    return "file";
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *taken_as = try_datagram(bytes, size);
    fprintf(stderr, "%s\n",
            size < sizeof(struct address_file) ? taken_as : try_address_file(bytes));
    return 0;
}
