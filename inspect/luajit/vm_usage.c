/* The fields read here lie at fixed distances from ones that the layout has verified. Their values are
 * checked against each other on every read, so a fork that has moved them gives zeros. */
#include "inspect/luajit/vm_usage.h"

#include "base/hash.h"

enum {
    /* jit_State.param[] is followed by the exit stubs' addresses, and those by the penalties. */
    EXIT_STUBS_SIZE = 16 * 8,
    PARAMETER_COUNT = 15,
    MAXTRACE = 0,
    MAXMCODE = PARAMETER_COUNT - 1,
    /* From jit_State.parent to mcarea. `exitcode` came between them along with a snapshot's code offset. */
    TO_CODE_AREA = 24,
    EXIT_CODE_SIZE = 8,
    LARGEST_TRACE_LIMIT = 1 << 24,
    LARGEST_CODE_KILOBYTES = (1 << 22) - 1
};

struct code_areas {
    uint64_t start, top, bottom; /* of the newest area, which fills from the top */
    uint64_t size, total_size;
};

uint32_t vm_instance(struct reader *reader, const struct vm_layout *layout, vm_address global)
{
    /* In builds with string ids, the interning state ends with a random seed, just before vmstate. The seed
     * guards against hash flooding, so only a digest of it leaves the process. */
    if (layout->string.id == LAYOUT_ABSENT || layout->string.id == layout->string.hash)
        return 0;
    uint64_t seed = read_u64(reader, member(global, layout->global.vm_state - 8));
    return (uint32_t)(seed * GOLDEN_MULTIPLIER >> 32);
}

static bool are_consistent(const struct code_areas *areas)
{
    if (!areas->start)
        return !areas->total_size;
    return areas->size && areas->size <= areas->total_size && areas->total_size <= UINT32_MAX &&
           areas->top - areas->start <= areas->size && areas->bottom - areas->start <= areas->size;
}

struct jit_usage jit_usage_of(struct reader *reader, const struct vm_layout *layout, vm_address global)
{
    const uint32_t needed = VM_FEATURE_TRACES | VM_FEATURE_PENALTIES;
    if ((layout->features & needed) != needed)
        return (struct jit_usage){0};
    vm_address jit = member(global, layout->global.jit);
    vm_address parameters_end = member(jit, layout->jit.penalties - EXIT_STUBS_SIZE);
    if (!read_u32(reader, parameters_end - 4))
        parameters_end -= 4; /* padding */
    uint32_t parameters[PARAMETER_COUNT];
    struct code_areas areas;
    int32_t to_areas = TO_CODE_AREA + (layout->snapshot.code_offset == LAYOUT_ABSENT ? 0 : EXIT_CODE_SIZE);
    if (!reader_copy(reader, parameters_end - sizeof parameters, parameters, sizeof parameters) ||
        !reader_copy(reader, member(jit, layout->jit.parent + to_areas), &areas, sizeof areas) ||
        !are_consistent(&areas) || parameters[MAXTRACE] - 1 >= LARGEST_TRACE_LIMIT ||
        parameters[MAXMCODE] - 1 >= LARGEST_CODE_KILOBYTES)
        return (struct jit_usage){0};
    uint64_t limit = parameters[MAXMCODE] * UINT64_C(1024);
    if (areas.start)
        limit = limit > areas.size ? limit - limit % areas.size : areas.size;
    uint32_t next_number = read_u32(reader, member(jit, layout->jit.trace_capacity - 4)); /* freetrace */
    return (struct jit_usage){.code_used =
                                  areas.start ? (uint32_t)(areas.total_size - (areas.top - areas.start)) : 0,
                              .code_reserved = (uint32_t)areas.total_size,
                              .code_limit = (uint32_t)limit,
                              .traces = next_number ? next_number - 1 : 0,
                              .trace_limit = parameters[MAXTRACE]};
}
