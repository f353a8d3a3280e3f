/* Decides which process pings for its host. The first to publish a card does; the others stand by
 * and try now and then to take the port that the card names. The kernel grants that to one of them
 * once its holder has gone, and the card stays true. */
#include "record/ping/ping.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launch/launch.h"
#include "record/ping/descriptors.h"
#include "record/ping/exchange.h"
#include "record/recorder.h"

#define STANDBY_PAUSE_NS INT64_C(500000000)

/* A card that stays unreadable for so many pauses was left half written. */
enum { CARD_ATTEMPTS = 20 };

/* What each launcher tells of the hosts: their number, or the number of tasks on this one. */
static const struct {
    const char *hosts, *local_ranks;
} layouts[] = {
    [LAUNCHER_SRUN] = {.hosts = "SLURM_STEP_NUM_NODES"},
    [LAUNCHER_MPIRUN] = {.local_ranks = "OMPI_COMM_WORLD_LOCAL_SIZE"},
    [LAUNCHER_HYDRA] = {.local_ranks = "MPI_LOCALNRANKS"},
};

static char folder[PATH_MAX], clock_id[CLOCK_ID_BYTES];

static bool variable_is(const char *name, long number)
{
    const char *text = name ? getenv(name) : NULL;
    return text && strtol(text, NULL, 10) == number;
}

static bool is_on_one_host(const struct launch *launch)
{
    size_t row = launch->launcher < sizeof layouts / sizeof *layouts ? launch->launcher : 0;
    if (launch->tasks <= 1)
        return !worker_spans_launches(launch);
    return variable_is(layouts[row].hosts, 1) ||
           variable_is(layouts[row].local_ranks, launch->tasks);
}

/* One rank a host says it, since the others most likely fail alike. */
static void note_failure(int errnum, const char *what)
{
    if (recorder_launch()->local_rank == 0)
        recorder_note("no clock pings: cannot %s: %s; the program's own messages must align this "
                      "clock",
                      what, strerror(errnum));
}

static bool stand_by(const struct roster *roster, struct port *port, struct card *card)
{
    for (int attempt = 1; !roster_read(roster, roster->own_clock, card); attempt++) {
        if (attempt == CARD_ATTEMPTS || !recorder_is_active())
            return false;
        port_wait(NULL, STANDBY_PAUSE_NS);
    }
    while (recorder_is_active() && !port_open(port, card->port))
        port_wait(NULL, STANDBY_PAUSE_NS);
    return port->fd >= 0;
}

/* Returns true once this process holds the host's port. */
static bool take_port(const struct roster *roster, struct port *port, struct card *card)
{
    if (roster_read(roster, roster->own_clock, card))
        return stand_by(roster, port, card);
    if (!card_make(card, clock_id) || !port_open(port, 0)) {
        note_failure(errno, "open a UDP port");
        return false;
    }
    card->port = port->number;
    if (roster_publish(roster, card, recorder_launch()->rank))
        return true;
    port_close(port);
    if (errno == EEXIST)
        return stand_by(roster, port, card);
    note_failure(errno, "publish this host's address in the log folder");
    return false;
}

static void *run(void *unused)
{
    struct roster roster;
    struct port port = {.fd = -1};
    struct card card;
    if (!descriptors_make_private()) {
        note_failure(errno, "keep descriptors apart from the program's");
        return unused;
    }
    if (!roster_open(&roster, folder, clock_id))
        note_failure(errno, "use a private folder among the logs");
    else if (take_port(&roster, &port, &card))
        exchange_run(&roster, &port, &card);
    port_close(&port);
    roster_close(&roster);
    return unused;
}

void ping_start(void)
{
    const struct launch *launch = recorder_launch();
    int saved_errno = errno;
    if (!is_on_one_host(launch)) {
        launch_clock_id(launch, clock_id);
        int length = snprintf(folder, sizeof folder, "%s/.clocks-%s", recorder_settings()->output,
                              launch->id);
        int error = length < PATH_MAX ? recorder_spawn(run, NULL, "mpiprof-ping") : ENAMETOOLONG;
        if (error)
            note_failure(error, "start their thread");
    }
    errno = saved_errno;
}
