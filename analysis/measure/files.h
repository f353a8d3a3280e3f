/* MPI-IO by file. Files whose names differ only in their numbers form a series, such as snap*.h5,
 * so that a file for each step or rank still makes one row. */
#pragma once

#include "analysis/measure/results.h"

/* A read or write of less costs a parallel file system more for the call than for the data. */
enum { SMALL_IO_BYTES = 64 << 10 };

/* Sums over the selected ranks. */
struct file_row {
    const char *name;
    const char *first; /* of a series: its first file */
    int64_t files, ranks, calls, bytes, ns, wait_ns;
    int64_t mean_ns; /* over the ranks that used it */
    int64_t read_bytes, written_bytes;
    int64_t transfers, small_transfers, independent_transfers; /* reads and writes */
    int64_t transfer_ns, open_ns, sync_ns;                     /* without waiting */
    int64_t mean_bytes, bytes_per_second;
};

struct file_rows {
    struct file_row *items;
    size_t count, capacity;
};

struct files {
    struct file_rows by_name, series;
    struct large_io {
        int64_t bytes, ns;
    } large_reads, large_writes;
};

extern const struct measure files_measure;
