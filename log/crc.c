#include "log/crc.h"

#include <string.h>

#include "arch/arch.h"

/* Polynomials have their lowest term in the highest bit. The second is x to the power of the bits
 * in a lane, modulo the first. */
static const uint32_t polynomial = 0x82f63b78, lane_factor = 0x28461564;
#define LANE_WORDS ((size_t)1024)

static uint32_t times_x(uint32_t crc)
{
    return crc >> 1 ^ (polynomial & -(crc & 1));
}

/* What a lane of zeros would make of it. */
static uint32_t past_lane(uint32_t crc)
{
    uint32_t product = 0;
    for (int bit = 31; bit >= 0; bit--, crc = times_x(crc))
        product ^= crc & -(lane_factor >> bit & 1);
    return product;
}

static uint64_t word_at(const uint8_t *bytes, size_t index)
{
    uint64_t word;
    memcpy(&word, bytes + index * sizeof word, sizeof word);
    return word;
}

/* The instruction takes three cycles, but another can start in each. */
ARCH_CRC_TARGET static uint32_t by_words(uint32_t crc, const uint8_t *bytes, size_t words)
{
    size_t i = 0;
    for (; i + 3 * LANE_WORDS <= words; i += 2 * LANE_WORDS) {
        uint32_t second = 0, third = 0;
        for (size_t end = i + LANE_WORDS; i < end; i++) {
            crc = arch_crc_word(crc, word_at(bytes, i));
            second = arch_crc_word(second, word_at(bytes, i + LANE_WORDS));
            third = arch_crc_word(third, word_at(bytes, i + 2 * LANE_WORDS));
        }
        crc = past_lane(past_lane(crc) ^ second) ^ third;
    }
    for (; i < words; i++)
        crc = arch_crc_word(crc, word_at(bytes, i));
    return crc;
}

uint32_t crc_extend(uint32_t crc, const void *data, size_t length)
{
    const uint8_t *bytes = data;
    size_t words = arch_has_crc() ? length / 8 : 0;
    crc = by_words(~crc, bytes, words);
    for (size_t i = words * 8; i < length; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = times_x(crc);
    }
    return ~crc;
}
