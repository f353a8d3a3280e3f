/* CRC-32C (Castagnoli), by the processor's instruction where it has one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Start with crc = 0. */
uint32_t crc_extend(uint32_t crc, const void *data, size_t length);
