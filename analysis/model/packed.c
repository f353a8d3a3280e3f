#include "analysis/model/packed.h"

#include "analysis/input/selection.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are loaded across bytes");

static uint8_t no_bits[sizeof(uint64_t)]; /* for blocks of one value */

static struct packed_block plan_block(const int64_t *values, int count)
{
    /* Seen as unsigned, -1 is the largest value, and stays out of `low` if no other is negative. */
    uint64_t low_unsigned = UINT64_MAX;
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (int i = 0; i < count; i++) {
        low = min64(low, values[i]);
        high = max64(high, values[i]);
        low_unsigned = (uint64_t)values[i] < low_unsigned ? (uint64_t)values[i] : low_unsigned;
    }
    bool has_none = low == -1 && high >= 0;
    int64_t base = has_none ? (int64_t)low_unsigned - 1 : low;
    uint64_t reach = (uint64_t)high - (uint64_t)base;
    int width = reach ? 64 - __builtin_clzll(reach) : 0;
    if (width > 56)
        return (struct packed_block){base, UINT64_MAX, NULL, 64, has_none};
    return (struct packed_block){base, (UINT64_C(1) << width) - 1, no_bits, width, has_none};
}

static struct packed_block pack(const int64_t *values, int count)
{
    struct packed_block block = plan_block(values, count);
    if (!block.width)
        return block;
    uint8_t *at = block.bits = memory_resize(NULL, count * block.width / 8 + sizeof(uint64_t), 1);
    uint64_t word = 0;
    unsigned held = 0;
    for (int i = 0; i < count; i++) {
        uint64_t distance = block.has_none && values[i] < 0 ? 0 : (uint64_t)values[i] - block.base;
        word |= distance << held;
        held += block.width;
        memcpy(at, &word, sizeof word);
        at += held / 8;
        word = held >= 64 ? 0 : word >> (held & ~7U);
        held %= 8;
    }
    memcpy(at, &word, sizeof word);
    return block;
}

static void pack_tail(struct packed *packed)
{
    int count = (int)((packed->count - 1) % PACKED_BLOCK) + 1;
    packed->blocks.items[packed->blocks.count - 1] = pack(packed->tail, count);
}

void packed_open_block(struct packed *packed)
{
    if (packed->tail)
        pack_tail(packed);
    else
        packed->tail = memory_resize(NULL, PACKED_BLOCK, sizeof *packed->tail);
    VEC_PUSH(&packed->blocks, (struct packed_block){0, UINT64_MAX, (uint8_t *)packed->tail, 64});
}

void packed_seal(struct packed *packed)
{
    if (packed->tail)
        pack_tail(packed);
    free(packed->tail);
    packed->tail = NULL;
}

void packed_reserve(struct packed *packed, int64_t count)
{
    size_t blocks = (count + PACKED_BLOCK - 1) / PACKED_BLOCK;
    *packed = (struct packed){
        {memory_zeroed(blocks + 1, sizeof(struct packed_block)), blocks, blocks + 1}, count};
}

void packed_set_block(struct packed *packed, int64_t first, const int64_t *values)
{
    packed->blocks.items[first / PACKED_BLOCK] =
        pack(values, (int)min64(PACKED_BLOCK, packed->count - first));
}

int64_t packed_last_below(const struct packed *packed, int64_t first, int64_t end, int64_t limit,
                          int64_t hint)
{
    int64_t below = first - 1, above = end, at = max64(first, min64(hint, end - 1));
    for (int64_t step = 1; at > below && at < above; step *= 2) {
        if (packed_get(packed, at) < limit) {
            below = at;
            at += step;
        } else {
            above = at;
            at -= step;
        }
    }
    while (above - below > 1) {
        at = below + (above - below) / 2;
        if (packed_get(packed, at) < limit)
            below = at;
        else
            above = at;
    }
    return below;
}

bool packed_is_zero(const struct packed *packed)
{
    VEC_EACH (&packed->blocks, block)
        if (block->width || block->base)
            return false;
    return true;
}

void packed_free(struct packed *packed)
{
    VEC_EACH (&packed->blocks, block)
        if (block->bits != no_bits && block->bits != (uint8_t *)packed->tail)
            free(block->bits);
    VEC_FREE(&packed->blocks);
    free(packed->tail);
    *packed = (struct packed){0};
}

void packed_replace(struct packed *old, struct packed *new)
{
    packed_seal(new);
    packed_free(old);
    *old = *new;
}
