/* Each side first raises its own flag and then looks at the other's, so they never both go ahead.
 */
#include "cupti/sampling/turn.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "cupti/wait.h"
#include "record/descriptor.h"
#include "record/recorder.h"

/* The bytes of the file. A forked child inherits none of these locks. */
enum flag_file { FLAG_PRESENT, FLAG_SEAT, FLAG_HELD, FLAG_WANTED };

enum { ATTEMPTS = 50 };

static bool lock(const struct turn *turn, enum flag_file flag, short type)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = flag, .l_len = 1};
    return turn->fd < 0 || fcntl(turn->fd, F_SETLK, &range) == 0;
}

static bool is_locked_by_other(const struct turn *turn, enum flag_file flag)
{
    struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = flag, .l_len = 1};
    return turn->fd >= 0 && fcntl(turn->fd, F_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

/* Returns 0 or an errno; EAGAIN if the last to leave was just removing the file. */
static int enter(struct turn *turn)
{
    struct stat status;
    turn->fd = descriptor_raise(
        open(turn->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
    if (turn->fd < 0)
        return errno;
    int error = lock(turn, FLAG_PRESENT, F_RDLCK) ? 0 : EAGAIN;
    if (fstat(turn->fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid())
        error = EPERM;
    else if (!status.st_nlink)
        error = EAGAIN;
    if (error) {
        close(turn->fd);
        turn->fd = -1;
    }
    return error;
}

void turn_join(struct turn *turn, const struct gpu_device *device)
{
    uint64_t key = hash_text(hash_text(geteuid(), recorder_settings()->output), device->uuid);
    snprintf(turn->path, sizeof turn->path, "/dev/shm/mpiprof-gpu-%016" PRIx64, key);
    int error = enter(turn);
    for (int attempt = 1; error == EAGAIN && attempt < ATTEMPTS; attempt++) {
        wait_sleep(MILLISECOND_NS);
        error = enter(turn);
    }
    if (error)
        recorder_note("cannot use %s (%s), so ranks that share a GPU may keep its counters from "
                      "each other; choose one with --gpu-metrics-ranks",
                      turn->path, strerror(error));
}

/* The descriptor stays open, as another thread may be measuring, and the seat stays taken. */
void turn_leave(struct turn *turn)
{
    lock(turn, FLAG_PRESENT, F_UNLCK);
    struct stat status;
    if (turn->fd >= 0 && lock(turn, FLAG_PRESENT, F_WRLCK) && fstat(turn->fd, &status) == 0 &&
        status.st_nlink)
        unlink(turn->path);
    lock(turn, FLAG_PRESENT, F_UNLCK);
}

bool turn_claim_seat(struct turn *turn)
{
    return lock(turn, FLAG_SEAT, F_WRLCK);
}

bool turn_take(struct turn *turn)
{
    turn->is_held = true;
    if (lock(turn, FLAG_HELD, F_WRLCK) && !turn_is_wanted(turn))
        return true;
    turn_release(turn);
    return false;
}

void turn_release(struct turn *turn)
{
    lock(turn, FLAG_HELD, F_UNLCK);
    turn->is_held = false;
}

bool turn_is_wanted(const struct turn *turn)
{
    return turn->is_wanted || is_locked_by_other(turn, FLAG_WANTED);
}

void turn_want(struct turn *turn, bool wants)
{
    if (atomic_exchange(&turn->is_wanted, wants) != wants)
        lock(turn, FLAG_WANTED, wants ? F_RDLCK : F_UNLCK);
}

bool turn_is_held(const struct turn *turn)
{
    return turn->is_held || is_locked_by_other(turn, FLAG_HELD);
}
