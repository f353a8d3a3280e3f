#include "merge/notes.h"

#include "base/ranks.h"
#include "base/text.h"

enum { MAX_PRINTED = 16 };

void notes_add(struct notes *notes, int rank, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = memory_vformat(format, arguments);
    va_end(arguments);
    text_make_utf8(text);
    VEC_PUSH(notes, (struct note){rank, true, text});
}

void notes_copy(struct notes *notes, int rank, const char *text)
{
    VEC_PUSH(notes, (struct note){rank, false, memory_copy_text(text)});
}

char *notes_name_ranks(const int *ranks, size_t count)
{
    char list[200];
    ranks_format(ranks, count, list, sizeof list);
    return memory_format("rank%s %s", count == 1 ? "" : "s", list);
}

void notes_pack(const struct notes *notes, struct parcel *parcel)
{
    parcel_put_number(parcel, (int64_t)notes->count);
    VEC_EACH (notes, note) {
        parcel_put_number(parcel, note->rank);
        parcel_put_number(parcel, note->is_news);
        parcel_put_text(parcel, note->text);
    }
}

void notes_unpack(struct notes *notes, struct parcel *parcel)
{
    for (int64_t count = parcel_take_number(parcel); count > 0; count--) {
        int rank = (int)parcel_take_number(parcel);
        bool is_news = parcel_take_number(parcel);
        VEC_PUSH(notes, (struct note){rank, is_news, memory_copy_text(parcel_take_text(parcel))});
    }
}

static int compare_places(const void *a, const void *b)
{
    const struct note *first = *(struct note *const *)a, *second = *(struct note *const *)b;
    return first->rank != second->rank ? COMPARE(first->rank, second->rank)
                                       : COMPARE(first, second);
}

void notes_sort(struct notes *notes)
{
    VEC(struct note *) places = {0};
    struct notes sorted = {0};
    VEC_EACH (notes, note)
        VEC_PUSH(&places, note);
    VEC_SORT(&places, compare_places);
    VEC_EACH (&places, place)
        VEC_PUSH(&sorted, **place);
    VEC_FREE(&places);
    VEC_FREE(notes);
    *notes = sorted;
}

void notes_print(const struct notes *notes)
{
    size_t news = 0;
    VEC_EACH (notes, note) {
        if (!note->is_news || news++ >= MAX_PRINTED)
            continue;
        if (note->rank < 0)
            message_print("%s", note->text);
        else
            message_print("rank %d: %s", note->rank, note->text);
    }
    if (news > MAX_PRINTED)
        message_print("%zu more notes are in the timeline's /notes", news - MAX_PRINTED);
}

void notes_free(struct notes *notes)
{
    VEC_EACH (notes, note)
        free(note->text);
    VEC_FREE(notes);
}
