/* The text files of /proc and /sys. Only a thread with private descriptors may read them
 * (record/descriptor.h). */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Reads as much of folder/name as fits, and ends it with a 0. False if there was nothing. */
bool kernel_file_read(const char *folder, const char *name, char *text, size_t size);
