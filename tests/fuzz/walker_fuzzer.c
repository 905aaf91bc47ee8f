/* Walks, and defines what was found, in a process whose registers, stack and heap may hold anything.
 * The input is a struct snapshot. Its layout and its modules' files are left alone: the walker trusts those.
 */
#include "inspect/unwind/library.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/snapshot.h"

struct memory {
    const struct snapshot *snapshot;
    size_t page_count;
};

static const struct snapshot_module *module_at(const struct snapshot *snapshot, vm_address address)
{
    for (const struct snapshot_module *module = snapshot->modules;
         module < snapshot->modules + SNAPSHOT_MAX_MODULES; module++)
        if (address >= module->start && address < module->end)
            return module;
    return NULL;
}

static bool find_module(const struct target *target, vm_address address, struct loaded_module *out)
{
    const struct snapshot_module *found = module_at(target->context, address);
    if (found)
        *out = (struct loaded_module){found->start,           found->end,           found->bias,
                                      found->eh_frame_header, SNAPSHOT_MODULE_PATH, NULL};
    return found;
}

static const uint8_t *map_page(struct reader *reader, vm_address address)
{
    const struct memory *memory = reader->context;
    const struct snapshot *snapshot = memory->snapshot;
    for (size_t i = 0; i < memory->page_count; i++)
        if (snapshot->pages[i].address == address)
            return snapshot->pages[i].bytes;
    if (!memory->page_count || !snapshot->everything_is_mapped || module_at(snapshot, address))
        return NULL;
    return snapshot->pages[address / READER_PAGE_SIZE % memory->page_count].bytes;
}

static size_t pages_in(size_t size)
{
    return size > sizeof(struct snapshot) ? (size - sizeof(struct snapshot)) / sizeof(struct snapshot_page)
                                          : 0;
}

static void check_walk(struct snapshot_walker *walk)
{
    REQUIRE(walk->stack.count <= STACK_MAX_FRAMES && walk->stack.thread_count <= STACK_MAX_THREADS);
    REQUIRE(walk->stack.state < VM_STATE_COUNT && walk->stack.gc_phase < GC_PHASE_COUNT);
    for (uint32_t i = 0; i < walk->stack.count; i++)
        REQUIRE(walk->stack.frames[i].kind < FRAME_KIND_COUNT);

    static uint8_t payload[SNAPSHOT_RING_SIZE];
    struct record_header header;
    enum ring_status status = RING_RECORD;
    while (status == RING_RECORD)
        status = ring_read(&walk->writer.ring, &header, payload);
    REQUIRE(status == RING_EMPTY);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct snapshot_walker walk;
    if (!pages_in(size))
        return 0;
    if (!walk.target.find_module)
        REQUIRE(!unwind_library_load(NULL));
    struct memory memory = {(const struct snapshot *)data, pages_in(size)};
    memset(&walk, 0, sizeof walk);
    walk.target.find_module = find_module;
    walk.target.context = (void *)data;
    walk.walker.reader = (struct reader){.map_page = map_page, .context = &memory, .round = 1};
    snapshot_walk(memory.snapshot, &walk);
    check_walk(&walk);
    return 0;
}

static size_t random_below(unsigned *seed, size_t limit)
{
    return (size_t)rand_r(seed) % limit; /* NOLINT(cert-msc30-c,cert-msc50-cpp): it has to repeat */
}

/* A register, or a word of the stack or the heap; mostly one that is in use. */
static uint8_t *choose_word(struct snapshot *snapshot, size_t page_count, unsigned *seed)
{
    for (int tries = 0; tries < 64 && random_below(seed, 24); tries++) {
        struct snapshot_page *page = &snapshot->pages[random_below(seed, page_count)];
        uint8_t *word = page->bytes + 8 * random_below(seed, READER_PAGE_SIZE / 8);
        if (!module_at(snapshot, page->address) &&
            (memcmp(word, &(uint64_t){0}, 8) != 0 || !random_below(seed, 8)))
            return word;
    }
    return (uint8_t *)&snapshot->registers.value[random_below(seed, REGISTER_COUNT)];
}

/* A random change of bytes seldom makes a pointer, and loops and confusions of type need pointers. */
static void mutate_word(struct snapshot *snapshot, size_t page_count, unsigned *seed)
{
    uint8_t *word = choose_word(snapshot, page_count, seed);
    uint64_t value = 0;
    switch (random_below(seed, 4)) {
    case 0:
        memmove(word, choose_word(snapshot, page_count, seed), sizeof value);
        break;
    case 1:
        memcpy(&value, word, sizeof value);
        value += (random_below(seed, 33) - 16) << (random_below(seed, 2) ? 3 : 0);
        memcpy(word, &value, sizeof value);
        break;
    default:
        LLVMFuzzerMutate(word, sizeof value, sizeof value);
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    (void)capacity;
    struct snapshot *snapshot = (struct snapshot *)data;
    if (!pages_in(size))
        return size;
    if (!random_below(&seed, 16))
        snapshot->mode = (uint32_t)random_below(&seed, STACKS_NONE + 1);
    if (!random_below(&seed, 16))
        snapshot->everything_is_mapped ^= 1;
    if (!random_below(&seed, 8))
        snapshot->registers.value[REGISTER_PC] =
            snapshot->interpreter_start + random_below(&seed, VM_MAX_INTERPRETER_SIZE);
    for (size_t left = (size_t)1 << random_below(&seed, 8); left; left--)
        mutate_word(snapshot, pages_in(size), &seed);
    return size;
}
