#include "merge/clock/detail.h"

enum { BLOB_BYTES = 32 << 10, PART_BYTES = 16 << 20, MOST_RECENT = 1 << 14 };

/* Piles. Each constraint follows a byte with its kind. */

static void pile_store(struct constraint_pile *pile)
{
    if (pile->open.count)
        VEC_PUSH(&pile->blobs, scratch_put(pile->open.items, pile->open.count));
    pile->open.count = 0;
}

void pile_add(struct constraint_pile *pile, enum constraint_kind kind,
              const struct constraint *constraint)
{
    parcel_put(&pile->open, &(uint8_t){(uint8_t)kind}, 1);
    constraint_pack(kind, constraint, &pile->open);
    if (pile->open.count >= BLOB_BYTES)
        pile_store(pile);
}

static void visit_bytes(struct parcel bytes, constraint_visitor *visit, void *context)
{
    struct parcel points = {0};
    while (parcel_has_more(&bytes)) {
        uint8_t kind;
        parcel_take(&bytes, &kind, 1);
        struct constraint constraint = constraint_unpack(kind, &bytes, &points);
        visit(context, kind, &constraint);
    }
    parcel_free(&points);
}

void pile_visit(const struct constraint_pile *pile, constraint_visitor *visit, void *context)
{
    struct parcel buffer = {0};
    VEC_EACH (&pile->blobs, blob)
        visit_bytes((struct parcel){(uint8_t *)scratch_read(*blob, &buffer), blob->size}, visit,
                    context);
    visit_bytes(pile->open, visit, context);
    parcel_free(&buffer);
}

void pile_free(struct constraint_pile *pile)
{
    VEC_EACH (&pile->blobs, blob)
        scratch_drop(blob);
    VEC_FREE(&pile->blobs);
    parcel_free(&pile->open);
}

/* The detail */

struct thinned_set detail_set(enum constraint_kind kind)
{
    static const struct thinned_set sets[DETAIL_KINDS] = {
        [CONSTRAINT_PING] = {CONSTRAINT_PING, DETAIL_PING_SHIFT},
        [CONSTRAINT_MEMBER] = {CONSTRAINT_BINNED_MEMBER, DETAIL_MEMBER_SHIFT},
        [CONSTRAINT_MESSAGES] = {CONSTRAINT_MESSAGES, DETAIL_MESSAGES_SHIFT},
    };
    return sets[kind];
}

void detail_begin(struct clock_detail *detail)
{
    for (int kind = 0; kind < DETAIL_KINDS; kind++)
        detail->recent[kind] = detail_set(kind);
}

void detail_free(struct clock_detail *detail)
{
    for (int kind = 0; kind < DETAIL_KINDS; kind++)
        thinned_clear(&detail->recent[kind]);
    pile_free(&detail->pile);
}

static void pile_recent(struct clock_detail *detail, enum constraint_kind kind)
{
    VEC_EACH (&detail->recent[kind].constraints, constraint)
        pile_add(&detail->pile, kind, constraint);
    thinned_clear(&detail->recent[kind]);
}

void detail_add(struct clock_detail *detail, enum constraint_kind kind,
                const struct constraint *constraint)
{
    thinned_put(&detail->recent[kind], constraint);
    if (detail->recent[kind].constraints.count == MOST_RECENT)
        pile_recent(detail, kind);
}

void detail_visit(const struct clock_detail *detail, constraint_visitor *visit, void *context)
{
    pile_visit(&detail->pile, visit, context);
    for (int kind = 0; kind < DETAIL_KINDS; kind++)
        VEC_EACH (&detail->recent[kind].constraints, constraint)
            visit(context, kind, constraint);
}

static void store_all(struct clock_detail *detail)
{
    for (int kind = 0; kind < DETAIL_KINDS; kind++)
        pile_recent(detail, kind);
    pile_store(&detail->pile);
}

void detail_take_over(struct clock_detail *detail, struct clock_detail *other)
{
    store_all(other);
    VEC_EACH (&other->pile.blobs, blob)
        VEC_PUSH(&detail->pile.blobs, *blob);
    other->pile.blobs.count = 0;
}

bool detail_give(struct clock_detail *detail, struct parcel *parcel)
{
    struct parcel buffer = {0};
    store_all(detail);
    while (detail->pile.blobs.count && parcel->count < PART_BYTES) {
        struct blob *blob = &detail->pile.blobs.items[--detail->pile.blobs.count];
        parcel_put_sized(parcel, scratch_read(*blob, &buffer), blob->size);
        scratch_drop(blob);
    }
    parcel_free(&buffer);
    return parcel->count > 0;
}

void detail_take(struct clock_detail *detail, struct parcel *parcel)
{
    while (parcel_has_more(parcel)) {
        size_t size;
        const void *bytes = parcel_take_sized(parcel, &size);
        VEC_PUSH(&detail->pile.blobs, scratch_put(bytes, size));
    }
}
