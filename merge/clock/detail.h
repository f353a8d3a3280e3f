/* The pings, collectives and messages in bins of a fixed length, however long the run. They lie in
 * scratch, in no order, and one bucket may be there in several parts. */
#pragma once

#include "engine/scratch.h"
#include "merge/clock/thinned.h"

enum { DETAIL_KINDS = CONSTRAINT_MESSAGES + 1 };

/* Bins of 0.54 s, 0.27 s and 2.1 s. The first two decide the bounds. In the last, a clock whose
 * rate swings by 90 ppm in five minutes bends by 0.3 us, which is less than a message takes. */
enum { DETAIL_PING_SHIFT = 29, DETAIL_MEMBER_SHIFT = 28, DETAIL_MESSAGES_SHIFT = 31 };

/* Constraints of any kinds, as bytes in scratch. A zeroed one is empty. */
struct constraint_pile {
    VEC(struct blob) blobs;
    struct parcel open; /* not stored yet */
};

typedef void constraint_visitor(void *context, enum constraint_kind kind,
                                const struct constraint *constraint);

void pile_add(struct constraint_pile *pile, enum constraint_kind kind,
              const struct constraint *constraint);
void pile_visit(const struct constraint_pile *pile, constraint_visitor *visit, void *context);
void pile_free(struct constraint_pile *pile);

struct clock_detail {
    struct thinned_set recent[DETAIL_KINDS];
    struct constraint_pile pile;
};

/* An empty set with the bins that the detail has for this kind. */
struct thinned_set detail_set(enum constraint_kind kind);

/* For a zeroed one. */
void detail_begin(struct clock_detail *detail);
void detail_free(struct clock_detail *detail);

void detail_add(struct clock_detail *detail, enum constraint_kind kind,
                const struct constraint *constraint);
void detail_visit(const struct clock_detail *detail, constraint_visitor *visit, void *context);

/* Leaves `other` empty. */
void detail_take_over(struct clock_detail *detail, struct clock_detail *other);

/* The same between tasks, a part at a time. Giving returns false if nothing was left. */
bool detail_give(struct clock_detail *detail, struct parcel *parcel);
void detail_take(struct clock_detail *detail, struct parcel *parcel);
