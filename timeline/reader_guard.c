#include "timeline/reader_guard.h"

#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/outfile.h"

enum { LEAST_SECONDS = 2, BYTES_PER_SECOND = 1 << 20, SPARE_STACK_BYTES = 1 << 16 };

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGVTALRM};
static struct sigaction usual_actions[NSIG];
static _Thread_local const char *volatile guarded_path;
static bool is_timed;

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (!guarded_path) {
        sigaction(number, &usual_actions[number], NULL);
        if (info->si_code <= 0) /* a true fault comes again by itself, with its address */
            raise(number);
        return;
    }
    message_print(
        "%s is damaged, and the HDF5 library %s on it; rename it, and merge its logs again",
        guarded_path, number == SIGVTALRM ? "hangs" : "crashes");
    outfile_abandon();
    _exit(EXIT_FAILED);
}

/* The spare stack is for an index that leads to itself, which the first thread meets on opening. */
static void catch_faults(void)
{
    static char spare[SPARE_STACK_BYTES];
    stack_t present;
    if (sigaltstack(NULL, &present) == 0 && (present.ss_flags & SS_DISABLE))
        sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, NULL);
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigaction(faults[i], &action, &usual_actions[faults[i]]);
}

static void limit_cpu_time(int64_t seconds)
{
    is_timed = seconds > 0;
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

void guard_enter(const char *path)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, catch_faults);
    guarded_path = path;
}

void guard_enter_timed(const char *path, int64_t file_bytes)
{
    guard_enter(path);
    limit_cpu_time(LEAST_SECONDS + file_bytes / BYTES_PER_SECOND);
}

void guard_leave(void)
{
    if (is_timed)
        limit_cpu_time(0);
    guarded_path = NULL;
}
