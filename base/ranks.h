/* Rank lists: "all", "none", "node-first", or ranks and ranges such as "0,4-7,16-63:16", "[0-3]"
 * and "4-". A list stays text and is read on each use, so there is nothing to free. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns 0, or -1 after saying what is wrong with the value of `option`. */
int ranks_check(const char *list, const char *option);

/* Whether a valid list holds the rank. */
bool ranks_contain(const char *list, int rank, bool first_on_node);

/* The lowest rank of a valid list, or -1 for "none". */
int ranks_lowest(const char *list);

/* Writes ascending ranks as "0-3,8", ending in ",..." if `size` (16 or more) is too small. */
void ranks_format(const int *ranks, size_t count, char *text, size_t size);
