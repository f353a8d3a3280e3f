#include "record/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "record/descriptor.h"
#include "record/lock.h"
#include "record/recorder.h"

static char path[PATH_MAX];
static int fd = -1;
static struct stat identity;
static int64_t size;
static enum log_stop stop;
static int64_t unwritten_events;
static struct log_header header; /* as it is in the file */

/* Linux takes one large write for less than several small ones. A larger one would let a slow disk
 * pass for a stalled one, since progress is seen only between writes. */
enum { MOST_GATHERED = 16, GATHERED_BYTES = 7 * CHUNK_BYTES / 2 };

static struct queue_piece gathered[MOST_GATHERED];
static size_t gathered_count;
static int64_t gathered_bytes;

static void give_up(int errnum)
{
    stop = errnum == ENOSPC   ? STOP_DISK_FULL
           : errnum == EDQUOT ? STOP_QUOTA
           : errnum == EFBIG  ? STOP_SIZE_LIMIT
                              : STOP_WRITE_ERROR;
    message_error(errnum,
                  "rank %d cannot write %s; the program runs on, but this rank's log ends "
                  "here: free some space, or choose another folder with -o",
                  recorder_rank(), path);
    output_count_losses();
}

static int open_high(int flags)
{
    return descriptor_raise(open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | flags, 0666));
}

static bool fd_is_ours(void)
{
    struct stat now;
    return fstat(fd, &now) == 0 && now.st_dev == identity.st_dev && now.st_ino == identity.st_ino;
}

/* The program may close every descriptor, and then open a file of its own under our number. */
static bool regain_file(void)
{
    if (fd < 0 || fd_is_ours())
        return fd >= 0;
    fd = open_high(0);
    if (fd >= 0 && !fd_is_ours()) {
        close(fd);
        fd = -1;
        errno = ESTALE;
    }
    return fd >= 0;
}

static bool append(struct iovec *parts, int count)
{
    while (count) {
        ssize_t written = pwritev(fd, parts, count, size);
        if (written < 0 && errno != EINTR)
            return false;
        size_t done = written > 0 ? (size_t)written : 0;
        size += (int64_t)done;
        for (; count && done >= parts->iov_len; parts++, count--)
            done -= parts->iov_len;
        if (count)
            *parts = (struct iovec){(char *)parts->iov_base + done, parts->iov_len - done};
    }
    return true;
}

bool output_open(void)
{
    const struct launch *launch = recorder_launch();
    /* A process that calls exec keeps its pid, and may record again. */
    for (int attempt = 0; fd < 0 && attempt < 1000 && (!attempt || errno == EEXIST); attempt++) {
        char again[16] = "";
        if (attempt)
            snprintf(again, sizeof again, "-%d", attempt);
        snprintf(path, sizeof path, "%s/%s.%d.%.64s.%d%s" LOG_SUFFIX, recorder_settings()->output,
                 launch->id, launch->rank, launch->host, (int)getpid(), again);
        fd = open_high(O_CREAT | O_EXCL);
    }
    header = format_header(0, STOP_NONE);
    if (fd < 0 || fstat(fd, &identity) < 0 || !append(&(struct iovec){&header, sizeof header}, 1))
        give_up(errno);
    static uint8_t shapes[LOG_MAX_SHAPES_BYTES];
    output_add(&(struct queue_piece){.bytes = shapes, .length = format_put_shapes(shapes)});
    return !stop;
}

/* Decoding reads a little past the end, where the owner of an open chunk may be writing. */
static int64_t count_events(const struct queue_piece *piece)
{
    static uint8_t copy[CHUNK_BYTES + LOG_PADDING];
    memcpy(copy, piece->bytes, piece->length);
    return format_count_events(copy, piece->length);
}

void output_lose(const struct queue_piece *piece)
{
    if (!piece->provisional && !(piece->flags & BLOCK_OF_BLOB))
        unwritten_events += count_events(piece);
}

static int64_t bytes_of(const struct queue_piece *piece)
{
    return (int64_t)(sizeof(struct log_block) + piece->length);
}

static void write_gathered(void)
{
    struct log_block blocks[MOST_GATHERED];
    struct iovec parts[2 * MOST_GATHERED];
    int count = 0;
    for (size_t i = 0; i < gathered_count; i++) {
        const struct queue_piece *it = &gathered[i];
        blocks[i] = format_block(it->stream, it->sequence, it->flags, it->bytes, it->length);
        parts[count++] = (struct iovec){&blocks[i], sizeof *blocks};
        parts[count++] = (struct iovec){(void *)it->bytes, it->length};
    }
    if (!regain_file() || !append(parts, count))
        give_up(errno);
}

void output_flush(void)
{
    if (!gathered_count)
        return;
    int64_t end = size;
    if (!stop)
        write_gathered();
    for (size_t i = 0; i < gathered_count; i++)
        if ((end += bytes_of(&gathered[i])) > size)
            output_lose(&gathered[i]);
    gathered_count = 0;
    gathered_bytes = 0;
    queue_progress++;
}

void output_add(const struct queue_piece *piece)
{
    gathered[gathered_count++] = *piece;
    gathered_bytes += bytes_of(piece);
    if (gathered_count == MOST_GATHERED || gathered_bytes >= GATHERED_BYTES)
        output_flush();
}

void output_add_all(const struct queue_piece *pieces)
{
    for (const struct queue_piece *piece = pieces; piece; piece = piece->next)
        output_add(piece);
}

int64_t output_size(void)
{
    return size + gathered_bytes;
}

void output_count_losses(void)
{
    struct log_header now = format_header(unwritten_events + queue_dropped_events(), stop);
    if (memcmp(&now, &header, sizeof now) != 0 && size >= (int64_t)sizeof now && regain_file() &&
        pwrite(fd, &now, sizeof now, 0) == (ssize_t)sizeof now)
        header = now;
}

static int close_file(void)
{
    return fd >= 0 && fd_is_ours() ? close(fd) : 0;
}

void output_close(void)
{
    /* A network file system may keep a write's error for this moment. */
    if (close_file() < 0 && !stop) {
        give_up(errno); /* which opens it again, for the header */
        close_file();
    }
    fd = -1;
}
