/* Writes the script. The user's text appears only in quoted assignments and a printable comment. */
#include "slurm/script.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/install.h"
#include "base/memory.h"
#include "base/outfile.h"
#include "base/text.h"

const char *const script_defaults[] = {"--job-name=mpiprof-merge", "--time=30", "--export=ALL",
                                       NULL};

static const char body[] =
    "\n"
    "export SLURM_EXPORT_ENV=ALL # else srun would obey an --export that was meant for sbatch\n"
    "if ! srun ${mpi:+\"--mpi=$mpi\"} --cpus-per-task=\"${SLURM_CPUS_PER_TASK:-1}\" \\\n"
    "    --kill-on-bad-exit=1 \"$mpiprof\" merge \"$logs\" -o \"$timeline\"; then\n"
    "    echo 'mpiprof: the merge failed under srun; trying on this node alone' >&2\n"
    "    \"$mpiprof\" merge \"$logs\" -o \"$timeline\" || exit\n"
    "fi\n"
    "\n"
    "status=0\n"
    "\"$mpiprof\" report \"$timeline\" --format text --save || status=$?\n"
    "\"$mpiprof\" report \"$timeline\" --format html --save || status=$?\n"
    "exit \"$status\"\n";

static void print_assignment(FILE *file, const char *name, const char *value)
{
    char *word = memory_checked(text_shell_word(value ? value : ""));
    fprintf(file, "%s=%s\n", name, word);
    free(word);
}

static void print_script(FILE *file, const struct script *script)
{
    char *command = memory_copy_text(script->command), *mpiprof = install_path("bin/mpiprof");
    text_make_printable(command);
    fprintf(file,
            "#!/bin/sh\n# Merges these logs and writes the reports. Submit it with:\n#   %s\n",
            command);
    for (const char *const *option = script_defaults; *option; option++)
        fprintf(file, "#SBATCH %s\n", *option);
    print_assignment(file, "mpiprof", mpiprof);
    print_assignment(file, "logs", script->folder);
    print_assignment(file, "timeline", script->timeline);
    print_assignment(file, "mpi", script->mpi_kind);
    fputs(body, file);
    free(command);
    free(mpiprof);
}

bool script_write(const struct script *script)
{
    char *path = memory_format("%s/" SCRIPT_NAME, script->folder);
    struct outfile outfile;
    bool written = outfile_open_file(&outfile, path) == 0;
    if (written) {
        FILE *file = outfile_stream(&outfile);
        if (file)
            print_script(file, script);
        written = file && fclose(file) == 0;
        written = outfile_close(&outfile, written) == 0 && written;
    }
    int saved_errno = errno;
    free(path);
    errno = saved_errno;
    return written;
}
