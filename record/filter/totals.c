#include "record/filter/totals.h"

#include "log/ticks.h"
#include "record/filter/tally.h"
#include "record/filter/window.h"
#include "record/recorder.h"

/* Sums are logged each second at first, and then each time that the run has grown by this part. So
 * a kill loses no more than that, and twelve hours log them some 260 times. */
enum { PART_AT_RISK = 32 };
static const int64_t shortest_period_ns = 1000000000;

static struct tally sums;
static int64_t start_ticks = INT64_MAX, first_event_ticks, due_ticks, lost_events;

void totals_start(int64_t ticks)
{
    start_ticks = first_event_ticks = ticks;
}

int64_t totals_start_ticks(void)
{
    return start_ticks;
}

static bool log_sum(const struct tally_entry *sum)
{
    const int64_t *key = sum->key.fields;
    recorder_define(&(struct log_record){
        .kind = LOG_TOTAL,
        .total = {key[0], key[1], key[2], sum->count, sum->bytes, ticks_to_ns(sum->ticks)}});
    return true;
}

void totals_add(struct total_key key, int64_t count, int64_t ticks, int64_t bytes)
{
    if (sums.count == TALLY_CAPACITY)
        tally_drain(&sums, log_sum);
    struct tally_entry *sum =
        tally_at(&sums, &(struct tally_key){{key.kind, key.name, key.detail}}, TALLY_CAPACITY);
    sum->count += count;
    sum->ticks += ticks;
    sum->bytes += bytes > 0 ? bytes : 0;
}

void totals_add_event(struct total_key key, int64_t from_ticks, int64_t to_ticks, int64_t bytes)
{
    if (!window_meets(from_ticks, to_ticks))
        return;
    if (from_ticks < first_event_ticks && key.kind != TOTAL_RANGE)
        first_event_ticks = from_ticks;
    totals_add(key, 1, window_overlap(from_ticks, to_ticks), bytes);
}

void totals_lose_event(void)
{
    lost_events++;
}

void totals_log(int64_t ticks, bool at_once)
{
    if (ticks < due_ticks && !at_once)
        return;
    if (lost_events)
        recorder_define(&(struct log_record){.kind = LOG_DROPPED, .dropped = {lost_events}});
    lost_events = 0;
    if (!totals_are_on())
        return;
    tally_drain(&sums, log_sum);
    recorder_define(
        &(struct log_record){.kind = LOG_SUMMED, .ticks = ticks, .summed = {first_event_ticks}});
    int64_t period = (ticks - ticks_at_start()) / PART_AT_RISK;
    int64_t shortest = ticks_from_ns(shortest_period_ns);
    due_ticks = ticks + (period > shortest ? period : shortest);
}
