#include "record/filter/skipped.h"

#include "record/filter/tally.h"
#include "record/filter/totals.h"
#include "record/filter/window.h"
#include "record/recorder.h"

/* Tags without end must leave room for the collectives. */
enum { MAX_CHANNELS = TALLY_CAPACITY - 4096 };
#define NO_PAUSE INT64_MAX

static struct tally counts;
static int64_t earliest_pause = NO_PAUSE;
static struct log_skipped lost_tags = {NO_PAUSE, SKIPPED_TAGS, .tag = INT32_MAX};
static struct log_skipped lost_all = {NO_PAUSE, SKIPPED_ALL};

static bool is_followed_by_window(int64_t pause)
{
    return pause < window_count(INT64_MAX);
}

static void log_record(struct log_skipped skipped)
{
    recorder_define(&(struct log_record){.kind = LOG_SKIPPED, .skipped = skipped});
}

static bool log_count(const struct tally_entry *entry)
{
    const int64_t *key = entry->key.fields;
    if (!is_followed_by_window(key[0])) {
        earliest_pause = key[0];
        return false;
    }
    if (entry->count)
        log_record(
            (struct log_skipped){key[0], key[1], key[2], key[3], key[4], key[5], entry->count});
    return true;
}

static void log_loss(struct log_skipped *loss)
{
    if (!is_followed_by_window(loss->pause))
        return;
    log_record(*loss);
    loss->pause = NO_PAUSE;
}

void skipped_log(void)
{
    log_loss(&lost_tags);
    log_loss(&lost_all);
    if (!is_followed_by_window(earliest_pause))
        return;
    earliest_pause = NO_PAUSE;
    tally_drain(&counts, log_count);
}

void skipped_lose_tag(int64_t pause, int64_t tag)
{
    int64_t lowest = tag < 0 ? 0 : tag, highest = tag < 0 ? INT32_MAX : tag;
    lost_tags.pause = pause < lost_tags.pause ? pause : lost_tags.pause;
    lost_tags.tag = lowest < lost_tags.tag ? lowest : lost_tags.tag;
    lost_tags.number = highest > lost_tags.number ? highest : lost_tags.number;
}

void skipped_lose_all(int64_t pause)
{
    lost_all.pause = pause < lost_all.pause ? pause : lost_all.pause;
}

void skipped_add(struct log_skipped skipped)
{
    if (!is_followed_by_window(skipped.pause) && (totals_are_on() || !window_may_open_again()))
        return;
    if (counts.count >= MAX_CHANNELS)
        skipped_log();
    bool is_collective = skipped.kind == SKIPPED_COLLECTIVES;
    struct tally_key key = {
        {skipped.pause, skipped.kind, skipped.comm, skipped.peer, skipped.tag, skipped.number}};
    struct tally_entry *entry =
        tally_at(&counts, &key, is_collective ? TALLY_CAPACITY : MAX_CHANNELS);
    if (entry) {
        entry->count += skipped.count;
        earliest_pause = skipped.pause < earliest_pause ? skipped.pause : earliest_pause;
    } else if (is_collective) {
        skipped_lose_all(skipped.pause);
    } else {
        skipped_lose_tag(skipped.pause, skipped.tag);
    }
}
