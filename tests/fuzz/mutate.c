/* For inputs made of coded numbers. A change of bytes seldom turns a small number into a large one
 * and leaves the rest in step, so most changes here replace one whole number. */
#include "base/hash.h"
#include "log/format.h"
#include "tests/fuzz/fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most, unsigned seed);

static int64_t other_number(int64_t old, uint64_t luck)
{
    uint64_t power = UINT64_C(1) << (luck >> 8) % 64, small = (luck >> 16) % 5 - 2;
    const uint64_t numbers[] = {small,       (luck >> 16) % 40, old + small,    old + power,
                                old - power, power + small,     -power + small, INT64_MAX + small};
    return (int64_t)numbers[luck % (sizeof numbers / sizeof *numbers)];
}

static size_t replace_number(uint8_t *bytes, size_t size, size_t most, uint64_t luck)
{
    uint8_t coded[2 * LOG_PADDING];
    size_t at = (luck >> 32) % size;
    struct input rest = {bytes + at, bytes + size};
    size_t length = format_put_number(coded, other_number(input_number(&rest), luck)) - coded;
    size_t after = rest.end - rest.at;
    if (at + length + after > most)
        return size;
    memmove(bytes + at + length, rest.at, after);
    memcpy(bytes + at, coded, length);
    return at + length + after;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most, unsigned seed)
{
    if (!size || seed % 4 == 0)
        return LLVMFuzzerMutate(bytes, size, most);
    for (unsigned i = 0; i < seed % 4; i++)
        size = replace_number(bytes, size, most, hash_mix(seed, i));
    return size;
}
