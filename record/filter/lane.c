#include "record/filter/lane.h"

#include "record/filter/skipped.h"
#include "record/output.h"
#include "record/recorder.h"

enum { MAX_ENDINGS = 1 << 16 };

/* A copy of a piece, since its chunk goes back to its thread before all of it can be sifted. */
struct parcel {
    struct parcel *next;
    uint32_t flags;
    bool is_provisional;
    size_t written; /* so many bytes are in the log already; they only set the coder */
    size_t length;
    uint8_t bytes[];
};

struct lane *lanes;
static int64_t unwritten_bytes;
static int endings_allowed;

static struct lane *lane_of(const struct piece *piece)
{
    struct lane *lane = lanes;
    while (lane && lane->stream != piece->stream)
        lane = lane->next;
    if (lane || !(lane = calloc(1, sizeof *lane)))
        return lane;
    lane->next = lanes;
    lane->stream = piece->stream;
    lane->sequence = piece->sequence;
    lane->call.state = piece->sequence ? CALL_UNSEEN : CALL_NONE;
    return lanes = lane;
}

void lane_take(const struct piece *piece)
{
    struct lane *lane = lane_of(piece);
    size_t written = lane && !lane->knows_coder ? piece->offset : 0;
    size_t length = written + piece->length;
    struct parcel *parcel = lane ? malloc(sizeof *parcel + length + LOG_PADDING) : NULL;
    if (!parcel) {
        output_lose(piece);
        if (lane && !piece->provisional) {
            lane->knows_coder = false;
            lane->has_lost_piece = true;
        }
        return;
    }
    *parcel = (struct parcel){NULL, piece->flags, piece->provisional, written, length};
    parcel->flags |= (written ? BLOCK_RESTART : 0) | (lane->has_lost_piece ? BLOCK_AFTER_GAP : 0);
    memcpy(parcel->bytes, piece->bytes - written, length);
    memset(parcel->bytes + length, 0, LOG_PADDING);
    *(lane->first ? &lane->last->next : &lane->first) = parcel;
    lane->last = parcel;
    lane->knows_coder |= !piece->provisional;
    lane->has_lost_piece = false;
    lane->has_ended = piece->ends_stream;
}

static void open_parcel(struct lane *lane, const struct parcel *parcel)
{
    if (parcel->flags & BLOCK_RESTART)
        lane->in = (struct log_coder){0};
    lane->is_after_gap |= (parcel->flags & BLOCK_AFTER_GAP) != 0;
    lane->is_provisional = parcel->is_provisional;
    for (lane->at = parcel->bytes; lane->at && lane->at < parcel->bytes + parcel->written;)
        lane->at =
            format_get_record(&lane->in, lane->at, parcel->bytes + parcel->length, &lane->record);
}

bool lane_read(struct lane *lane)
{
    for (struct parcel *parcel; (parcel = lane->first); free(parcel)) {
        const uint8_t *end = parcel->bytes + parcel->length;
        if (!lane->at)
            open_parcel(lane, parcel);
        if (lane->at && lane->at < end &&
            (lane->at = format_get_record(&lane->in, lane->at, end, &lane->record)))
            return lane->has_record = true;
        lane->first = parcel->next;
        lane->at = NULL;
    }
    return lane->has_record = false;
}

void lane_keep(struct lane *lane, enum log_kind kind, int64_t ticks, const void *fields)
{
    if (lane->used + LOG_MAX_PLAIN_BYTES > CHUNK_BYTES)
        lanes_write();
    uint8_t *at = lane->kept + lane->used;
    size_t length = (size_t)(format_put(&lane->out, at, kind, ticks, fields) - at);
    lane->used += length;
    unwritten_bytes += (int64_t)length;
}

void lane_keep_record(struct lane *lane)
{
    lane_keep(lane, lane->record.kind, lane->record.ticks, lane->record.fields);
}

void lane_keep_gap(struct lane *lane)
{
    lanes_write();
    lane->flags = BLOCK_AFTER_GAP;
}

void lanes_start_late(void)
{
    endings_allowed = MAX_ENDINGS;
}

bool lanes_may_keep_ending(void)
{
    if (!endings_allowed)
        return false;
    endings_allowed--;
    return true;
}

int64_t lanes_log_size(void)
{
    return output_size() + unwritten_bytes;
}

static void write_lane(struct lane *lane)
{
    output_add(&(struct piece){.stream = lane->stream,
                               .sequence = lane->sequence++,
                               .flags = lane->flags | BLOCK_RESTART,
                               .bytes = lane->kept,
                               .length = lane->used});
    lane->out = (struct log_coder){0};
    lane->used = lane->flags = 0;
}

void lanes_write(void)
{
    skipped_log();
    if (unwritten_bytes) {
        struct log_record clock;
        ticks_read_clock(&clock);
        recorder_define(&clock);
    }
    struct batch batch = queue_take_batch(BATCH_DEFINITIONS);
    output_add_all(batch.definitions);
    for (struct lane *lane = lanes; lane; lane = lane->next)
        if (lane->used || lane->flags)
            write_lane(lane);
    output_flush();
    queue_return_batch(batch);
    unwritten_bytes = 0;
}

void lanes_sweep(void)
{
    for (struct lane **link = &lanes, *lane; (lane = *link);) {
        if (!lane->has_ended || lane->first || lane->ranges.started) {
            link = &lane->next;
            continue;
        }
        *link = lane->next;
        free(lane->call.claims.items);
        free(lane->call.held.items);
        free(lane->ranges.open.items);
        free(lane);
    }
}
