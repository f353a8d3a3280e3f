/* The answers that need no chip. */
#include <stdio.h>

#include "base/message.h"
#include "counters/command/query.h"
#include "counters/sets.h"

static void list_sets(void)
{
    for (const struct metric_set *set = sets_table; set->name; set++)
        printf("%-10s%s\n", set->name, set->purpose);
}

static void list_set(const struct metric_set *set)
{
    for (size_t i = 0; i < METRIC_COUNT; i++)
        if (sets_hold(set, &sets_metrics[i], NULL))
            printf("%s\n    %s\n", sets_metrics[i].name, sets_metrics[i].label);
}

int query_answer_from_table(const struct query *query, const char *missing)
{
    if (query->chip || query->metrics || query->word || query->lists_sampled) {
        message_print("cannot look metrics up: %s", missing);
        return EXIT_FAILED;
    }
    if (query->set)
        list_set(sets_find(query->set));
    else
        list_sets();
    fflush(stdout);
    message_print("passes are not counted: %s", missing);
    return EXIT_OK;
}
