/* What was refused, skipped or lost, and why: the rows of /notes. A zeroed list is empty. */
#pragma once

#include "engine/parcel.h"

struct note {
    int rank;     /* or -1 for the whole job */
    bool is_news; /* the merge found it out, so the user has not yet been told */
    char *text;
};

struct notes {
    struct note *items;
    size_t count, capacity;
};

void notes_add(struct notes *notes, int rank, const char *format, ...) PRINTF_LIKE(3);

/* One that a log holds. */
void notes_copy(struct notes *notes, int rank, const char *text);

/* "rank 3" or "ranks 0-3,8", for ascending ranks. The caller frees it. */
char *notes_name_ranks(const int *ranks, size_t count);

/* Unpacking appends. */
void notes_pack(const struct notes *notes, struct parcel *parcel);
void notes_unpack(struct notes *notes, struct parcel *parcel);

/* By rank; those of one rank stay in their order. */
void notes_sort(struct notes *notes);

/* Prints the news, or a screenful of it. */
void notes_print(const struct notes *notes);

void notes_free(struct notes *notes);
