/* Keeps the libraries that the collector brings along from becoming the program's.
 *
 * The loader never looks for a library whose name it already has. Once CUPTI has brought the
 * system's libgcc_s.so.1, a plugin that needs its own newer one would get that, and fail to load.
 * A PyTorch that is imported after CUDA has started would get our libcupti in the same way.
 *
 * A second namespace is no way out, since CUPTI must share the program's libcuda. And glibc has no
 * call to forget a name, so this changes the loader's two copies of it: the file's DT_SONAME entry,
 * and a list in the private part of its link_map. The list is touched only if it looks as it has
 * since glibc 2.4. The program's next request then searches as it would have, and shares our copy
 * only if it finds the same file. */
#pragma once

/* Call it right after the dlopen that gave the handle. */
void unlist_dependencies(void *handle);
