/* Where the launcher's command line names different directories, the folder is in the launcher's
 * own. Mostly a rank cannot see that line, and no rank may wait for another. So the first to start
 * proposes its folder in a hidden symbolic link, the claim, and all follow it. A rank that is so
 * led away leaves a second link, the signpost, under the folder's name in the launcher's directory:
 *
 *     rank 2, in wi/    makes  .mpiprof-4711.0-9f3c -> /run/wi/logs
 *     rank 0, in wo/    finds that, and makes  logs -> /run/wi/logs/./.
 *
 * If all share one directory, the claim changes nothing. Its maker removes it after MPI_Init. */
#include "cli/gather.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"
#include "cli/folder.h"

/* Tells our signpost from a link of the user's. */
#define SIGNPOST_END "/./."

/* Where one of this user's links leads, for the caller to free; or NULL. */
static char *read_own_link(const char *path)
{
    char target[PATH_MAX] = "";
    struct stat link;
    if (lstat(path, &link) < 0 || link.st_uid != geteuid() ||
        readlink(path, target, sizeof target - 1) < 0)
        return NULL;
    return memory_copy_text(target);
}

/* The place of that name in the directory, without the slashes that would follow a link there. */
static char *entry_path(const char *directory, const char *name)
{
    char *path = memory_format("%s/%s", directory, name);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    return path;
}

static char *read_signpost(const char *path)
{
    char *target = read_own_link(path), *end = target ? strchr(target, '\0') : NULL;
    size_t length = strlen(SIGNPOST_END);
    if (end && strlen(target) > length && strcmp(end - length, SIGNPOST_END) == 0) {
        *(end - length) = '\0';
        return target;
    }
    free(target);
    return NULL;
}

/* One from an earlier launch gives way, so that the name leads to the newest logs. The folder is
 * made first, or the signpost might be taken for a dead one. */
static void leave_signpost(const char *directory, const char *name, char *folder)
{
    free(folder_make(folder, true));
    char *path = entry_path(directory, name), *earlier = read_signpost(path);
    char *target = memory_format("%s" SIGNPOST_END, folder);
    if (earlier && strcmp(earlier, folder) != 0)
        unlink(path);
    folder_make_parents(path);
    int refused = symlink(target, path); /* mostly since another rank was quicker */
    (void)refused;
    free(target);
    free(earlier);
    free(path);
}

/* The folder that `name` stands for, for the caller to free. A signpost to one that the user has
 * since removed would cost this launch its logs, so it goes too. */
static char *follow_signpost(const char *name)
{
    char *path = entry_path(*name == '/' ? "" : ".", name), *target = read_signpost(path);
    bool is_dead = target && access(target, F_OK) < 0 && errno == ENOENT;
    if (is_dead)
        unlink(path);
    char *folder = memory_copy_text(target && !is_dead ? target : name);
    free(target);
    free(path);
    return folder;
}

/* Whether this node has the directory in which `folder` is `name`, and may write there. Another
 * rank's may be on a disk of its own node. */
static bool is_within_reach(const char *folder, const char *name)
{
    size_t length = strlen(folder), cut = strlen(name);
    char *directory = memory_checked(strndup(folder, length > cut ? length - cut : 0));
    bool is_writable = access(folder, W_OK | X_OK) == 0 || access(directory, W_OK | X_OK) == 0;
    free(directory);
    return is_writable;
}

/* Returns the proposal that won, for the caller to free. In a Slurm job, every rank knows the
 * directory of submission, even behind a script that has reset PWD. */
static char *agree(const struct launch *launch, const struct origin *origin, const char *name,
                   const char *proposal)
{
    const char *submitted = getenv("SLURM_SUBMIT_DIR");
    char *claim =
        memory_format("%s/.mpiprof-%s-%08" PRIx64, submitted ? submitted : origin->directory,
                      launch->id, hash_text(0, name) >> 32);
    char *winner = NULL;
    if (symlink(proposal, claim) == 0)
        setenv(LAUNCH_CLAIM_VARIABLE, claim, 1);
    else
        winner = read_own_link(claim);
    free(claim);
    return winner ? winner : memory_copy_text(proposal);
}

char *gather_folder(const struct launch *launch, const struct origin *origin, const char *name)
{
    char *here = origin->spread == SPREAD_NONE || *name == '/' ? NULL : getcwd(NULL, 0);
    if (!here)
        return follow_signpost(name);
    char *own = memory_format("%s/%s", here, name);
    char *central = memory_format("%s/%s", origin->directory, name);
    bool is_central = origin->spread == SPREAD_CERTAIN && is_within_reach(central, name);
    char *agreed = agree(launch, origin, name, is_central ? central : own);
    bool is_led_away = strcmp(agreed, own) != 0 && is_within_reach(agreed, name);
    char *folder = follow_signpost(is_led_away ? agreed : name);
    if (is_led_away && strcmp(agreed, central) != 0)
        leave_signpost(origin->directory, name, folder);
    free(agreed);
    free(central);
    free(own);
    free(here);
    return folder;
}
