#include "cupti/mpi_tracks.h"

#include <errno.h>
#include <string.h>
#include <unwind.h>

#include "base/path.h"
#include "log/own_names.h"
#include "record/module.h"
#include "record/recorder.h"

enum { MOST_FRAMES = 128 };

/* Beginnings of file names: MPIs, and the libraries that move their data. */
static const char *const mpi_libraries[] = {
    "libmpi.", "libmpi_", "libmpich",  "libopen-pal.", "mca_",    "libucp.",  "libucs.",
    "libuct",  "libucc",  "libfabric", "libpsm2.",     "libpami", "libhcoll", NULL};

/* Their frames lie beneath a thread's own function. */
static const char *const thread_starters[] = {"libc.",      "libc-",      "libpthread",
                                              "libstdc++.", "libmpiprof", NULL};

/* Theirs lie between MPI's and ours, or between two of MPI's. */
static const char *const go_betweens[] = {"libcuda", "libcupti", "libnccl", "libevent", NULL};

struct stack_look {
    int frames;
    bool has_mpi;
    bool
        is_whole; /* so far: it ends with a thread's starters, and holds nothing of the program's */
};

static bool is_among(const char *path, const char *const *beginnings)
{
    const char *name = path_base_name(path);
    while (*beginnings && strncmp(name, *beginnings, strlen(*beginnings)) != 0)
        beginnings++;
    return *beginnings != NULL;
}

/* It stops at the first frame that is not a known library's, which settles the question. Beyond it
 * may lie generated code, or a fiber's stack that ends in garbage, on which libgcc crashes. */
static _Unwind_Reason_Code look_at_frame(struct _Unwind_Context *context, void *data)
{
    struct stack_look *look = data;
    const char *address = (const char *)_Unwind_GetIP(context);
    if (!address)
        return _URC_END_OF_STACK;
    struct module module;
    look->is_whole = false;
    if (++look->frames > MOST_FRAMES || !module_find(address - 1, &module))
        return _URC_END_OF_STACK;
    bool is_mpi = is_among(module.name, mpi_libraries);
    look->has_mpi |= is_mpi;
    look->is_whole = is_among(module.name, thread_starters);
    bool is_known = is_mpi || look->is_whole || is_among(module.name, go_betweens);
    return is_known ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static struct stack_look look_at_stack(void)
{
    struct stack_look look = {0};
    int saved_errno = errno;
    _Unwind_Backtrace(look_at_frame, &look);
    errno = saved_errno;
    return look;
}

void mpi_tracks_see_thread(void)
{
    static _Thread_local bool was_seen;
    if (was_seen)
        return;
    was_seen = true;
    struct stack_look look = look_at_stack();
    if (look.is_whole && look.has_mpi)
        recorder_define(&(struct log_record){
            .kind = LOG_THREAD_NAME, .text = TRACK_OF_MPI, .thread_name = {launch_thread_id()}});
}

void mpi_tracks_see_stream(int64_t stream_id)
{
    if (look_at_stack().has_mpi)
        recorder_define(&(struct log_record){
            .kind = LOG_STREAM_NAME, .text = TRACK_OF_MPI, .stream_name = {stream_id}});
}
