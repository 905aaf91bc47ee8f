#include "agent/sampler/prefetch.h"

#include "inspect/memory/own_modules.h"

enum {
    CACHE_LINE = 64,
    INTO_SECOND_LEVEL = 2
};

/* From sample_path.ld. Tests are linked without it. */
extern const char sample_path_start[] __attribute__((weak, visibility("hidden")));
extern const char sample_path_end[] __attribute__((weak, visibility("hidden")));

static inline void prefetch_range(const void *start, size_t size)
{
    for (size_t offset = 0; offset < size; offset += CACHE_LINE)
        __builtin_prefetch((const char *)start + offset, 0, INTO_SECOND_LEVEL);
}

void prefetch_for_sample(struct agent_thread *thread, vm_address pc)
{
    struct thread_work *work = thread->work;
    const struct sample_writer *writer = &work->writer;
    prefetch_range(&work->walker, 2 * CACHE_LINE);
    prefetch_range(&work->walker.unwind_cache, 3 * CACHE_LINE);
    prefetch_range(&work->stack, 8 * CACHE_LINE);
    prefetch_range(work->stack.frame_builds, CACHE_LINE);
    prefetch_range(&writer->warm, 16 * CACHE_LINE);
    prefetch_range(writer->modules, 2 * CACHE_LINE);
    prefetch_range(writer->frames, 4 * CACHE_LINE);
    prefetch_range(thread->timers.perf_page, CACHE_LINE);
    prefetch_range(&own_view, CACHE_LINE);
    prefetch_range(&own_view.module_generation, sizeof own_view.builds + CACHE_LINE);
    prefetch_range(work->walker.inner_calls, 2 * CACHE_LINE);
    prefetch_range(own_modules, 4 * CACHE_LINE);
    prefetch_range(sample_path_start, (uintptr_t)sample_path_end - (uintptr_t)sample_path_start);
    unwind_cache_prefetch(&work->walker.unwind_cache, pc);
    warm_list_prefetch(&writer->warm);
}
