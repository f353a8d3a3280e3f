#include "analysis/model/dependencies.h"

#include "analysis/model/collectives.h"
#include "analysis/model/hangs.h"
#include "analysis/model/messages.h"
#include "analysis/model/one_sided.h"
#include "analysis/model/progress.h"

void dependencies_find(struct run *run)
{
    links_start(run);
    struct linker linker = linker_start(run);
    struct link_batch batch = {&linker};
    messages_link(&linker);
    collectives_link(&batch);
    one_sided_link(&batch);
    hangs_link(&batch);
    link_batch_flush(&batch);
    links_sort(run);
    links_time_groups(run);

    /* This is for the time that those leave unexplained. */
    if (linker.suspects.count) {
        progress_link(&batch);
        link_batch_flush(&batch);
        links_sort(run);
    }
    linker_free(&linker);
}
