/* Preloaded into a luajit, this writes the first inputs of the walker's and the ring's fuzzers: the program
 * at many moments, as PREFIX.N in the folders walker/ and ring/. SEED_PREFIX gives the prefix. */
#include "base/allocate.h"
#include "contract/record_heap.h"
#include "contract/record_module.h"
#include "inspect/layout/discover.h"
#include "inspect/unwind/library.h"
#include "symbolize/interpreter/analysis.h"
#include "tests/fuzz/snapshot.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

enum {
    MOST_SEEDS = 40,
    SEEDS_OF_ONE_KIND = 6
};

struct seed {
    struct snapshot *snapshot;
    size_t page_count, module_count;
    struct snapshot_walker walker;
};

static struct vm_description description;
static struct seed *seeds;
static size_t seed_count, seeds_of_kind[VM_STATE_COUNT][2];
static struct reader real_memory;

static const uint8_t *keep_page(struct reader *reader, vm_address address)
{
    struct seed *seed = reader->context;
    struct snapshot_page *pages = seed->snapshot->pages;
    for (size_t i = 0; i < seed->page_count; i++)
        if (pages[i].address == address)
            return pages[i].bytes;
    if (seed->page_count == SNAPSHOT_MAX_PAGES ||
        !reader_copy(&real_memory, address, pages[seed->page_count].bytes, READER_PAGE_SIZE))
        return NULL;
    pages[seed->page_count].address = address;
    return pages[seed->page_count++].bytes;
}

static bool keep_module(const struct target *target, vm_address address, struct loaded_module *out)
{
    struct seed *seed = target->context;
    if (!find_module_in_self(target, address, out))
        return false;
    out->path = SNAPSHOT_MODULE_PATH;
    size_t i = 0;
    while (i < seed->module_count && seed->snapshot->modules[i].start != out->start)
        i++;
    if (i == seed->module_count && i < SNAPSHOT_MAX_MODULES)
        seed->snapshot->modules[seed->module_count++] =
            (struct snapshot_module){out->start, out->end, out->bias, out->eh_frame_header};
    return true;
}

/* What the agent writes outside its signal handler: a timed zone, and a block's life. */
static void add_other_records(struct snapshot_walker *walker)
{
    vm_address heap = walker->stack.global;
    const struct ring *ring = &walker->writer.ring;
    const struct {
        uint64_t end, start, name_size;
        char name[8];
    } zones = {2000000000, 1, 4, "zone"};
    ring_write(ring, RECORD_HEAP, &(struct record_heap){HEAP_OPENED, heap}, sizeof(struct record_heap));
    ring_write(ring, RECORD_ZONES, &zones, sizeof zones);
    sample_writer_write(&walker->writer, &walker->stack,
                        &(struct sample_facts){.time = 1500000000, .weight = 64, .zone = 1});
    const struct record_heap events[] = {{HEAP_ALLOCATED, 1},
                                         {HEAP_COLLECTED, heap},
                                         {HEAP_FREED, 2},
                                         {HEAP_COLLECTED, heap},
                                         {HEAP_CLOSED, heap}};
    for (size_t i = 0; i < COUNT_OF(events); i++)
        ring_write(ring, RECORD_HEAP, &events[i], sizeof *events);
    ring_write(ring, RECORD_ZONE_END, &zones, sizeof zones);
}

static void take_seed(int number, siginfo_t *information, void *context)
{
    (void)number, (void)information;
    if (seed_count == MOST_SEEDS)
        return;
    int saved_errno = errno;
    struct seed *seed = &seeds[seed_count];
    memset(&seed->walker, 0, sizeof seed->walker);
    seed->page_count = 0;
    seed->walker.target.find_module = keep_module;
    seed->walker.target.context = seed;
    seed->walker.walker.reader = (struct reader){.map_page = keep_page, .context = seed, .round = 1};
    reader_forget(&real_memory);
    registers_from_context(&((ucontext_t *)context)->uc_mcontext, &seed->snapshot->registers);
    snapshot_walk(seed->snapshot, &seed->walker);
    add_other_records(&seed->walker);
    const struct stack *stack = &seed->walker.stack;
    seed_count += seeds_of_kind[stack->state][stack->dropped > 0]++ < SEEDS_OF_ONE_KIND;
    errno = saved_errno;
}

static int find_first(struct dl_phdr_info *info, size_t size, void *module)
{
    (void)size;
    return find_lua_module(info, module);
}

__attribute__((constructor)) static void start_taking_seeds(void)
{
    static struct snapshot first;
    struct lua_module module;
    if (!dl_iterate_phdr(find_first, &module) || unwind_library_load(NULL) ||
        !describe_vm(&module, &(struct describe_options){0}, &description) ||
        !interpreter_analyse(&description, &first.map))
        abort();
    first.layout = description.layout;
    first.interpreter_start = module.interpreter_start;
    first.vm_module = (struct snapshot_module){.start = module.image.start, .end = module.image.end};
    seeds = allocate(MOST_SEEDS, sizeof *seeds);
    for (size_t i = 0; i < MOST_SEEDS; i++) {
        seeds[i].snapshot = allocate(1, sizeof first + SNAPSHOT_MAX_PAGES * sizeof *first.pages);
        *seeds[i].snapshot = first;
    }
    reader_init_self(&real_memory, false);
    sigaction(SIGPROF, &(struct sigaction){.sa_sigaction = take_seed, .sa_flags = SA_SIGINFO | SA_RESTART},
              NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{.tv_usec = 1000}, {.tv_usec = 1000}}, NULL);
}

static void write_seed(const char *folder, size_t index, const void *first, size_t first_size,
                       const void *second, size_t second_size)
{
    char *path = format_text("%s/%s.%zu", folder, getenv("SEED_PREFIX"), index);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(first, 1, first_size, file) != first_size ||
        fwrite(second, 1, second_size, file) != second_size || fclose(file) != 0)
        abort();
    free(path);
}

/* A true build id would lead to a debug file, whatever the path. */
static void spoil_build_ids(struct snapshot_walker *walker)
{
    for (uint64_t at = 0; at < walker->cursors.written;) {
        struct record_header *header = (struct record_header *)(walker->ring + at);
        if (header->type == RECORD_MODULE)
            ((struct record_module *)(header + 1))->build_id[0]++;
        at += ring_span(header->size);
    }
}

__attribute__((destructor)) static void write_seeds(void)
{
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    for (size_t i = 0; i < seed_count; i++) {
        struct seed *seed = &seeds[i];
        spoil_build_ids(&seed->walker);
        write_seed("walker", i, seed->snapshot, sizeof *seed->snapshot, seed->snapshot->pages,
                   seed->page_count * sizeof *seed->snapshot->pages);
        write_seed("ring", i, &description, sizeof description, seed->walker.ring,
                   seed->walker.cursors.written);
    }
}
