#include "record/filter/filter.h"

#include <inttypes.h>

#include "record/filter/calls.h"
#include "record/filter/ranges.h"
#include "record/filter/totals.h"
#include "record/filter/window.h"
#include "record/filter/work.h"
#include "record/quota.h"
#include "record/recorder.h"

/* This part of --max-size is saved for the totals, and for the ends of what the log has begun. */
enum { RESERVED_PART = 32 };

static bool is_on;
static int64_t detail_limit;
static atomic_bool keeps_no_more;

void filter_switch(enum capture_range by, bool switches_on)
{
    if (recorder_settings()->capture_range == by)
        stream_append(LOG_SWITCH, ticks_now(), &(struct log_window){switches_on});
}

bool filter_keeps_no_more(void)
{
    return keeps_no_more;
}

void filter_prepare(void)
{
    const struct settings *settings = recorder_settings();
    detail_limit = settings->max_size - settings->max_size / RESERVED_PART;
    is_on = settings->summary || window_is_limited();
    window_start();
    if (settings->summary)
        totals_start(0);
}

bool filter_is_on(void)
{
    return is_on;
}

static void reach_limit(int64_t ticks)
{
    is_on = true;
    totals_start(ticks);
    recorder_warn("the log has reached --max-size (%" PRId64 " bytes), so of later events only "
                  "totals are kept; raise it, or record a part with --delay and --duration",
                  recorder_settings()->max_size);
}

bool filter_take(const struct piece *piece)
{
    if (!is_on && lanes_log_size() + (int64_t)piece->length > detail_limit) {
        reach_limit(ticks_now());
        lanes_start_late();
    }
    if (is_on)
        lane_take(piece);
    return is_on;
}

/* When the lane's record takes its turn. One without a time follows the last at once. The GPU's
 * and the polls' are in no order, but by their ends every edge that concerns them is known. */
static int64_t turn_of(const struct lane *lane, int64_t now_ticks)
{
    const struct log_record *record = &lane->record;
    bool is_timed = log_shapes[record->kind].traits & IS_TIMED;
    if (record->kind <= LOG_RANGE_END && record->kind != LOG_POLLS)
        return is_timed ? record->ticks : 0;
    int64_t end_ticks = record->kind == LOG_POLLS
                            ? record->polls.start_ticks + record->polls.duration
                        : is_timed ? work_end_ticks(record)
                                   : 0;
    return end_ticks < now_ticks ? end_ticks : now_ticks;
}

static void take_gap(struct lane *lane, int64_t ticks)
{
    lane->is_after_gap = false;
    calls_take_gap(lane);
    ranges_abandon(lane, ticks);
    lane_keep_gap(lane);
}

static void sift_record(struct lane *lane, int64_t ticks)
{
    enum log_kind kind = lane->record.kind;
    window_advance(ticks);
    if (lane->is_after_gap)
        take_gap(lane, ticks);
    if (kind >= LOG_ENTER && kind <= LOG_POLLS)
        calls_take(lane);
    else if (kind >= LOG_RANGE_PUSH && kind <= LOG_RANGE_END)
        ranges_take(lane);
    else if (kind == LOG_SWITCH)
        window_switch(lane->record.window_switch.is_open, ticks);
    else
        work_take(lane);
    if (ticks && !totals_are_on() && lanes_log_size() > detail_limit)
        reach_limit(ticks);
}

/* Sifts the lane whose turn it is, until it is another's. Returns false if none is left. */
static bool sift_next_lane(int64_t now_ticks)
{
    struct lane *first = NULL;
    int64_t first_turn = now_ticks + 1, second_turn = now_ticks;
    for (struct lane *lane = lanes; lane; lane = lane->next) {
        if (!lane->has_record && !lane_read(lane))
            continue;
        int64_t turn = turn_of(lane, now_ticks), later = turn < first_turn ? first_turn : turn;
        second_turn = later < second_turn ? later : second_turn;
        if (turn < first_turn) {
            first = lane;
            first_turn = turn;
        }
    }
    if (!first)
        return false;
    do
        sift_record(first, first_turn);
    while (lane_read(first) && (first_turn = turn_of(first, now_ticks)) <= second_turn);
    return true;
}

/* Records that are younger than the clock wait, for another thread's older ones may not have been
 * in the batch. */
void filter_run(const struct log_record *clock, enum filter_urgency urgency)
{
    int64_t now_ticks = urgency == SIEVE_LAST ? ticks_now() : clock->ticks;
    window_set_clock(clock);
    while (sift_next_lane(now_ticks))
        continue;
    window_advance(now_ticks);
    keeps_no_more =
        totals_are_on() || (!window_meets(now_ticks, INT64_MAX) && !window_may_open_again());
    ranges_catch_up(now_ticks);
    for (struct lane *lane = lanes; lane; lane = lane->next) {
        calls_catch_up(lane, now_ticks);
        if (lane->has_ended && !lane->has_record)
            ranges_abandon(lane, now_ticks);
    }
    if (urgency == SIEVE_LAST) {
        ranges_finish(now_ticks);
        window_finish();
    }
    totals_log(now_ticks, urgency != SIEVE_USUAL);
    lanes_write();
    lanes_sweep();
    if (lanes_log_size() > detail_limit)
        quota_cut();
}
