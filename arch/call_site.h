/* What kind of instruction made the call that returns to an address. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* False if the call surely went through a function pointer, rather than to a function that the code
 * names. The 6 bytes before the address must be code, of a file smaller than `reach` bytes. */
static inline bool arch_may_call_by_name(const uint8_t *return_address, int64_t reach)
{
    int32_t word;
    memcpy(&word, return_address - sizeof word, sizeof word);
#if defined(__x86_64__)
    bool is_relative = return_address[-5] == 0xe8;
    bool is_through_got = return_address[-6] == 0xff && return_address[-5] == 0x15;
    return (is_relative || is_through_got) && word > -reach && word < reach;
#elif defined(__aarch64__)
    (void)reach;
    return ((uint32_t)word & 0xfffffc1f) != 0xd63f0000; /* BLR */
#else
    (void)reach;
    return true;
#endif
}
