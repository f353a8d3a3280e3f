/* An output while it is written. It lies beside its place under a name that nobody can guess, and
 * is renamed once it is whole. So a failure leaves what was there, a link at the place is replaced
 * and never followed, and the umask or the folder's default ACL gives the mode. Not for guest code.
 *
 * Whatever returns -1 or NULL sets errno, and prints nothing. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct outfile {
    const char *path; /* its place; borrowed */
    char *name;       /* where it is meanwhile; NULL for a stream */
    int fd;
    char handle[32]; /* a path that leads to `fd`, for libraries that take only paths */
};

/* Whether the path is a device, the user's own pipe, or the name of a descriptor (/dev/stdout). */
bool outfile_is_stream(const char *path);

/* A stream is written to directly. An unfinished file or folder is removed however the process
 * ends, for which these install signal handlers and start a child. One at a time. */
int outfile_open(struct outfile *outfile, const char *path);
int outfile_open_folder(struct outfile *outfile, const char *path);

/* Always a file, with no handler and no child: for a process that goes on to exec the program. */
int outfile_open_file(struct outfile *outfile, const char *path);

/* The caller closes it, before the outfile. */
FILE *outfile_stream(const struct outfile *outfile);

/* Puts it in its place if it is whole, and else removes it. Only the first can fail, and it is then
 * removed too. */
int outfile_close(struct outfile *outfile, bool is_whole);

/* Removes the unfinished file or folder now. For signal handlers. */
void outfile_abandon(void);
