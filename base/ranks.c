#include "base/ranks.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "base/text.h"

struct rank_span {
    int first, last, stride;
};

enum list_step { STEP_SPAN, STEP_END, STEP_BAD };

static bool is_word(const char *list, const char *word)
{
    return text_place_among(word, list, strlen(list)) == 0;
}

static bool read_number(const char **at, int *number)
{
    char *end;
    *at += strspn(*at, TEXT_BLANKS);
    if (**at < '0' || **at > '9')
        return false;
    long long value = strtoll(*at, &end, 10);
    *at = end + strspn(end, TEXT_BLANKS);
    *number = (int)value;
    return value <= INT_MAX;
}

static bool accept(const char **at, const char *mark)
{
    bool found = strncmp(*at, mark, strlen(mark)) == 0;
    *at += found ? strlen(mark) : 0;
    return found;
}

/* "4-" runs to the job's last rank. */
static bool read_last(const char **at, int *last)
{
    *at += strspn(*at, TEXT_BLANKS);
    *last = INT_MAX;
    return strchr(",:]", **at) || read_number(at, last); /* or the text ends */
}

static enum list_step next_span(const char **at, struct rank_span *span)
{
    *at += strspn(*at, ",[]" TEXT_BLANKS);
    if (!**at)
        return STEP_END;
    if (!read_number(at, &span->first))
        return STEP_BAD;
    span->last = span->first;
    span->stride = 1;
    if (!accept(at, "-") && !accept(at, "..") && !accept(at, "\u2013"))
        return STEP_SPAN;
    if (!read_last(at, &span->last) || (accept(at, ":") && !read_number(at, &span->stride)))
        return STEP_BAD;
    return span->last >= span->first && span->stride > 0 ? STEP_SPAN : STEP_BAD;
}

/* A bracket without its partner is the sign of a list that the shell has cut in two. */
static bool has_paired_brackets(const char *list)
{
    char next = '[';
    for (; (list = strpbrk(list, "[]")); list++) {
        if (*list != next)
            return false;
        next = next == '[' ? ']' : '[';
    }
    return next == '[';
}

/* Why a text that is no list might be taken for one, or NULL. */
static const char *ambiguity_of(const char *list)
{
    int number;
    list += strspn(list, "[" TEXT_BLANKS);
    if (accept(&list, "-") && read_number(&list, &number))
        return "it may count back from the last rank, or up from 0; write both ends, as in 0-3";
    if (read_number(&list, &number) && accept(&list, ":"))
        return "a colon may give a stride or an end; write a range as 0-3, and a stride as 0-63:4";
    return NULL;
}

int ranks_check(const char *list, const char *option)
{
    if (is_word(list, "all") || is_word(list, "none") || is_word(list, "node-first"))
        return 0;
    struct rank_span span;
    enum list_step step;
    int spans = 0;
    for (const char *at = list; (step = next_span(&at, &span)) == STEP_SPAN;)
        spans++;
    if (step == STEP_END && spans && has_paired_brackets(list))
        return 0;
    if (ambiguity_of(list))
        return fail(0, "%s '%s' is ambiguous: %s", option, list, ambiguity_of(list));
    return fail(0,
                "%s '%s' is not a rank list; give all, node-first, or rising ranks and ranges "
                "such as 0,4-7,16-63:16",
                option, list);
}

bool ranks_contain(const char *list, int rank, bool first_on_node)
{
    if (is_word(list, "all"))
        return true;
    if (is_word(list, "node-first"))
        return first_on_node;
    struct rank_span span;
    while (next_span(&list, &span) == STEP_SPAN)
        if (rank >= span.first && rank <= span.last && (rank - span.first) % span.stride == 0)
            return true;
    return false;
}

int ranks_lowest(const char *list)
{
    if (is_word(list, "all") || is_word(list, "node-first"))
        return 0;
    int lowest = -1;
    struct rank_span span;
    while (next_span(&list, &span) == STEP_SPAN)
        if (lowest < 0 || span.first < lowest)
            lowest = span.first;
    return lowest;
}

void ranks_format(const int *ranks, size_t count, char *text, size_t size)
{
    static const char more[] = ",...";
    size_t used = 0;
    text[0] = '\0';
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && ranks[last + 1] - 1 == ranks[last];)
            last++;
        char span[32];
        size_t length = (size_t)snprintf(span, sizeof span, "%s%d", used ? "," : "", ranks[first]);
        if (last > first)
            length += (size_t)snprintf(span + length, sizeof span - length, "-%d", ranks[last]);
        if (used + length + (last + 1 < count ? sizeof more : 1) > size) {
            snprintf(text + used, size - used, "%s", more + !used);
            return;
        }
        memcpy(text + used, span, length + 1);
        used += length;
    }
}
