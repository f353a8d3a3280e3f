#include "engine/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

#include "engine/pool.h"

/* Each worker appends to files of its own, since writes to one file take turns. It has one in each
 * folder, and goes on to the next when one takes no more. */
struct scratch_file {
    bool is_open, has_failed;
    int fd;
    int64_t size;
};

static struct scratch_file files[POOL_MAX_THREADS * SCRATCH_FOLDERS];
static const char *const *candidate_folders;
static _Atomic int64_t memory_left;

void scratch_open(const char *const folders[SCRATCH_FOLDERS], int64_t memory_bytes)
{
    candidate_folders = folders;
    memory_left = memory_bytes;
}

void scratch_close(void)
{
    for (struct scratch_file *file = files; file < files + COUNT_OF(files); file++) {
        if (file->is_open)
            close(file->fd);
        *file = (struct scratch_file){0};
    }
}

static _Noreturn void give_up(const char *verb, const char *folder)
{
    static atomic_flag given_up = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&given_up))
        pause(); /* another thread is ending the process */
    message_error(errno,
                  "cannot %s scratch data in %s; name a folder with room, with TMPDIR or the "
                  "merge's --scratch",
                  verb, folder);
    exit(EXIT_FAILED);
}

static const char *folder_of(const struct scratch_file *file)
{
    return candidate_folders[(file - files) % SCRATCH_FOLDERS];
}

static bool open_file(struct scratch_file *file)
{
    char *path = memory_format("%s/.mpiprof-scratch-XXXXXX", folder_of(file));
    file->fd = mkostemp(path, O_CLOEXEC);
    file->is_open = file->fd >= 0;
    if (file->is_open)
        unlink(path);
    free(path);
    return file->is_open;
}

static bool append(struct scratch_file *file, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(file->fd, bytes + done, size - done, file->size + (int64_t)done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    file->size += (int64_t)size;
    return true;
}

static struct blob put_in_file(const uint8_t *bytes, size_t size)
{
    int folder = 0;
    for (; folder < SCRATCH_FOLDERS && candidate_folders[folder]; folder++) {
        int number = pool_worker() * SCRATCH_FOLDERS + folder;
        struct scratch_file *file = &files[number];
        struct blob blob = {.offset = file->size, .size = (uint32_t)size, .file = number + 1};
        if (!file->has_failed && (file->is_open || open_file(file)) && append(file, bytes, size))
            return blob;
        file->has_failed = true;
    }
    give_up("keep", candidate_folders[folder - 1]);
}

struct blob scratch_put(const void *bytes, size_t size)
{
    if (memory_left < (int64_t)size)
        return put_in_file(bytes, size);
    memory_left -= (int64_t)size;
    uint8_t *memory = memory_resize(NULL, size + SCRATCH_PADDING, 1);
    memcpy(memory, bytes, size);
    memset(memory + size, 0, SCRATCH_PADDING);
    return (struct blob){.memory = memory, .size = (uint32_t)size};
}

const uint8_t *scratch_read(struct blob blob, struct parcel *buffer)
{
    if (!blob.file)
        return blob.memory;
    const struct scratch_file *file = &files[blob.file - 1];
    VEC_RESERVE(buffer, blob.size + SCRATCH_PADDING);
    memset(buffer->items + blob.size, 0, SCRATCH_PADDING);
    for (size_t done = 0; done < blob.size;) {
        ssize_t got =
            pread(file->fd, buffer->items + done, blob.size - done, blob.offset + (int64_t)done);
        if (got == 0 || (got < 0 && errno != EINTR))
            give_up("read", folder_of(file));
        done += got > 0 ? (size_t)got : 0;
    }
    return buffer->items;
}

void scratch_drop(struct blob *blob)
{
    if (!blob->file && blob->memory) {
        free(blob->memory);
        memory_left += blob->size;
    }
    *blob = (struct blob){0};
}

int64_t scratch_file_bytes(void)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(files); i++)
        bytes += files[i].size;
    return bytes;
}
