/* A lane is a row of items that do not overlap: of one kind, on one thread or stream, at one depth.
 */
#pragma once

#include "analysis/html/block.h"
#include "analysis/html/scene.h"
#include "analysis/text/json.h"

enum { LANE_CANDIDATES = 8 };

/* A zeroed one, but for its key, is empty. */
struct lane_items {
    struct lane_key key;
    VEC(struct item) items;
    int64_t end_ns; /* of the last that was added */
    size_t deeper;  /* for its owner: the next level's number, or 0 */

    /* The short items that are being folded, and the names that take most of their time. */
    struct item fold, candidates[LANE_CANDIDATES];
    int candidate_count;
};

/* The item must not start before the last one's end. Unless it is to be kept, it joins those
 * before it while they fit in a grain together. */
void lane_add(struct lane_items *lane, const struct item *item, bool keep, int64_t grain_ns);

/* Ends the last fold, so that `items` is complete. */
void lane_finish(struct lane_items *lane);

/* Appends the lane as a table, and frees it. */
void lane_encode(struct lane_items *lane, struct scene *scene, struct bytes *bytes);

/* Writes "columns": that table's, parted by spaces. One that holds texts begins with '$'. */
void lane_describe_columns(enum lane_kind kind, struct json *json);
