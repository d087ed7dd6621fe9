/* When freed memory goes back to the system.
 *
 * Left alone, glibc returns a large plan's memory as soon as it is freed, and the next plan spends
 * a third of its time getting it again. Yet it holds on to what a list or a burst left behind. */
#pragma once

#include <malloc.h>

/* From now on, memory is kept until heap_trim(), but for very large blocks. Small ones are
 * joined as they are freed: after a burst of writes, each block of a plan would do that anew. */
static inline void heap_keep(void)
{
    mallopt(M_MXFAST, 0);
    mallopt(M_MMAP_THRESHOLD, 4 * 1024 * 1024);
    mallopt(M_TRIM_THRESHOLD, 64 * 1024 * 1024);
}

static inline void heap_trim(void)
{
    malloc_trim(0);
}
