#include "analysis/model/messages.h"

#include "analysis/model/progress.h"
#include "engine/pool.h"

struct message_ends {
    int64_t send, send_done, recv_post, recv;
};

/* The probe that found the message, where the receiver's waiting then lies; or -1. */
static int64_t probe_of(const struct run *run, struct message_ends ends)
{
    if (log_role_has(run_point(run, ends.recv_post)->role, ROLE_PROBES))
        return ends.recv_post;
    int64_t row = ends.recv_post - 1;
    if (row < 0 || !log_role_has(run_point(run, row)->role, ROLE_PROBES) ||
        run_rank_of(run, row) != run_rank_of(run, ends.recv_post) ||
        run_get(run, COL_MPI_THREAD, row) != run_get(run, COL_MPI_THREAD, ends.recv_post))
        return -1;
    bool was_sent =
        run_get(run, COL_MPI_START, ends.send) <= run_period(run, COL_MPI_START, row).end_ns;
    return was_sent ? row : -1;
}

/* An ordinary send is known to have needed its receive only if that was posted while the send was
 * being awaited. */
static void link_sender(struct link_batch *batch, struct message_ends ends, int64_t row)
{
    const struct run *run = batch->linker->run;
    struct period done = run_period(run, COL_MPI_START, row);
    int64_t posted_ns = run_get(run, COL_MPI_START, ends.recv_post);
    if (ends.send >= 0 && run_point(run, row)->polls)
        done.start_ns = run_get(run, COL_MPI_START, ends.send);
    if ((ends.send >= 0 && run_point(run, ends.send)->synchronous) ||
        (posted_ns > done.start_ns && posted_ns < done.end_ns))
        link_batch_add(batch, row, (struct link){ends.recv_post, WAIT_LATE_RECEIVER});
}

/* The call that let the data go which the receiver had by the end of its call: the last MPI_Pready
 * of a partitioned send, else the send itself. */
static int64_t sent_by(const struct linker *linker, struct message_ends ends, int64_t row)
{
    const struct run *run = linker->run;
    if (!linker->touches.count)
        return ends.send;
    struct rows touches = linker_touches(linker, ends.send, run_rank_of(run, row));
    int64_t rank = run_rank_of(run, ends.send);
    if (touches.first == touches.end)
        return ends.send;
    const struct touch *first = &linker->touches.items[touches.first];
    int64_t last_row = linker_call_at(run, rank, linker_until_ns(linker, row, rank));
    for (size_t i = FIRST_AFTER(first, touches.end - touches.first, row, last_row); i--;)
        if (!run_point(run, first[i].row)->polls)
            return first[i].row;
    return ends.send;
}

static void link_receiver(struct link_batch *batch, struct message_ends ends, int64_t row)
{
    link_batch_add(batch, row, (struct link){sent_by(batch->linker, ends, row), WAIT_LATE_SENDER});
}

/* The polls that saw an end complete, and left its request alone. */
static void link_touches(struct link_batch *batch, struct message_ends ends)
{
    const struct linker *linker = batch->linker;
    const struct run *run = linker->run;
    const struct touch *items = linker->touches.items;
    const int64_t sources[] = {run_rank_of(run, ends.send), -1 /* any */};
    for (size_t source = 0; source < COUNT_OF(sources); source++) {
        struct rows touches = linker_touches(linker, ends.recv_post, sources[source]);
        for (int64_t i = touches.first; i < touches.end; i++)
            if (run_point(run, items[i].row)->polls &&
                linker_came_in_time(linker, items[i].row, ends.send))
                link_receiver(batch, ends, items[i].row);
    }
    struct rows touches = linker_touches(linker, ends.send, run_rank_of(run, ends.recv_post));
    for (int64_t i = touches.first; i < touches.end; i++)
        if (run_point(run, items[i].row)->polls)
            link_sender(batch, ends, items[i].row);
}

/* A sender has no part in the transfer once its send is complete. */
static void suspect_ends(struct linker *linker, struct message_ends ends)
{
    const struct run *run = linker->run;
    if (ends.send_done >= 0 && progress_may_matter(run, ends.send_done))
        progress_suspect(linker, ends.send_done, run_rank_of(run, ends.recv_post), 0,
                         ends.recv_post, -1);
    if (ends.recv >= 0 && ends.send != ends.send_done && progress_may_matter(run, ends.recv))
        progress_suspect(linker, ends.recv, run_rank_of(run, ends.send), 0, ends.send,
                         ends.send_done);
}

static void link_message(struct link_batch *batch, struct message_ends ends, bool any_probes)
{
    if (ends.send >= 0 && ends.recv >= 0)
        link_receiver(batch, ends, ends.recv);
    if (ends.send_done >= 0 && ends.recv_post >= 0)
        link_sender(batch, ends, ends.send_done);
    if (ends.send < 0 || ends.recv_post < 0)
        return;
    int64_t probe = any_probes ? probe_of(batch->linker->run, ends) : -1;
    if (probe >= 0)
        link_receiver(batch, ends, probe);
    if (batch->linker->touches.count)
        link_touches(batch, ends);
    suspect_ends(batch->linker, ends);
}

static void link_messages(void *context, struct rows part)
{
    struct link_batch batch = {context};
    const struct run *run = batch.linker->run;
    bool any_probes = false;
    VEC_EACH (&run->points, point)
        any_probes |= log_role_has(point->role, ROLE_PROBES);
    struct cursor sends = timeline_cursor(run->timeline, COL_MESSAGES_SEND);
    struct cursor send_dones = timeline_cursor(run->timeline, COL_MESSAGES_SEND_DONE);
    struct cursor recv_posts = timeline_cursor(run->timeline, COL_MESSAGES_RECV_POST);
    struct cursor recvs = timeline_cursor(run->timeline, COL_MESSAGES_RECV);
    for (int64_t row = part.first; row < part.end; row++) {
        struct message_ends ends = {cursor_at(&sends, row), cursor_at(&send_dones, row),
                                    cursor_at(&recv_posts, row), cursor_at(&recvs, row)};
        link_message(&batch, ends, any_probes);
    }
    link_batch_flush(&batch);
    cursor_free(&sends);
    cursor_free(&send_dones);
    cursor_free(&recv_posts);
    cursor_free(&recvs);
}

void messages_link(struct linker *linker)
{
    pool_for(timeline_rows(linker->run->timeline, TABLE_MESSAGES), 1 << LINK_PAGE_BITS,
             link_messages, linker);
}
