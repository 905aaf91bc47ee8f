/* Turns the catalog's stacks of locations into the profile's tree of frames. */
#include "cli/profile/builder.h"
#include "contract/frame.h"

#include <string.h>

/* The frames that a sample's stack is placed under and split by. */
struct surroundings {
    uint32_t root;
    uint32_t trace_frame;
    capture_id trace_stack; /* the part of the stack that ends in the function that the trace runs in */
};

static bool runs_a_trace(const struct capture_location *location)
{
    return (location->flags & (CAPTURE_LOCATION_COMPILED | CAPTURE_LOCATION_INLINED)) ==
           CAPTURE_LOCATION_COMPILED;
}

/* The API reaches these three through the interpreter's protected call, which no stack shows. */
static bool is_luajits_own(const char *name)
{
    return strncmp(name, "lj_", strlen("lj_")) == 0 || strcmp(name, "cpparser") == 0 ||
           strcmp(name, "cpluaopen") == 0 || strcmp(name, "cpfinalize") == 0;
}

/* Finds LuaJIT's own C code, whether or not it has symbols. A host that links LuaJIT statically shares its
 * module, so that alone does not tell: the code must be nameless, be named as LuaJIT's is, or be reached from
 * VM work by way of such code. `facts` come in as the caller's. */
static void mark_internals(const struct catalog *catalog, const struct capture_function *function,
                           struct stack_facts *facts)
{
    const char *name = function->name;
    if (function->kind != CAPTURE_FUNCTION_NATIVE) {
        bool is_vm_work =
            function->kind == CAPTURE_FUNCTION_BUILTIN || function->kind == CAPTURE_FUNCTION_MARKER;
        facts->is_internal = false;
        facts->calls_internals = is_vm_work && strcmp(name, "cdata.__call") != 0 &&
                                 strcmp(name, frame_marker_name(MARKER_TRUNCATED)) != 0;
        return;
    }
    bool is_reached = catalog->modules.items[function->module].holds_vm &&
                      !(function->flags & CAPTURE_FUNCTION_CALLED_FROM_LUA) &&
                      (facts->calls_internals || is_luajits_own(name));
    facts->is_internal = is_reached || (function->flags & CAPTURE_FUNCTION_VM_INTERNAL);
    facts->calls_internals =
        is_reached && !strstr(name, "call"); /* as lj_vm_ffi_call, it may call the host */
}

void paths_prepare(struct profile *profile)
{
    struct profile_builder *builder = profile->builder;
    const struct catalog *catalog = &profile->catalog;
    *ARRAY_PUSH(profile->nodes) = (struct profile_node){0};
    *ARRAY_PUSH(builder->node_matches) = 0;
    *ARRAY_PUSH(builder->stack_facts) = (struct stack_facts){0};
    for (size_t id = 1; id < catalog->stacks.count; id++) {
        struct capture_stack stack = catalog->stacks.items[id];
        const struct capture_location *location = &catalog->locations.items[stack.location];
        struct stack_facts facts = builder->stack_facts.items[stack.caller];
        facts.matches |= builder->frame_matches.items[profile_frame_of(profile, location->function)];
        if (catalog->functions.items[location->function].kind == CAPTURE_FUNCTION_LUA)
            facts.lua_location = stack.location;
        mark_internals(catalog, &catalog->functions.items[location->function], &facts);
        if (runs_a_trace(location))
            facts.trace_stack = (capture_id)id;
        *ARRAY_PUSH(builder->stack_facts) = facts;
    }
}

static uint32_t node_id(struct profile *profile, struct profile_node node)
{
    struct profile_builder *builder = profile->builder;
    uint64_t key = node.line || node.compiled
                       ? KEY_OF_NUMBERS(node.parent, node.frame, node.line, node.compiled)
                       : key_of_pair(node.parent, node.frame);
    uint32_t *child = key_table_at(&builder->children, key);
    if (!*child) {
        uint8_t matches = builder->node_matches.items[node.parent] | builder->frame_matches.items[node.frame];
        *child = (uint32_t)profile->nodes.count;
        *ARRAY_PUSH(profile->nodes) = node;
        *ARRAY_PUSH(builder->node_matches) = matches;
    }
    return *child;
}

static uint32_t child_of(struct profile *profile, uint32_t parent, uint32_t frame)
{
    return node_id(profile, (struct profile_node){.parent = parent, .frame = frame});
}

static uint32_t split_under(struct profile *profile, uint32_t parent, enum split split, uint32_t thing)
{
    if (!(profile->selection.splits & split))
        return parent;
    return child_of(profile, parent, frame_of_split(profile, split, thing));
}

static bool is_hidden(const struct profile *profile, const struct surroundings *around, uint32_t parent,
                      capture_id stack, const struct capture_function *function)
{
    if (function->kind != CAPTURE_FUNCTION_NATIVE)
        return false;
    /* With no frame above it, it was the host that called it, through lua_cpcall. */
    if (function->flags & CAPTURE_FUNCTION_CALLED_FROM_LUA)
        return profile->selection.lua_only && parent == around->root;
    return profile->selection.lua_only ||
           (profile->selection.fold_internals && profile->builder->stack_facts.items[stack].is_internal);
}

static uint32_t add_location(struct profile *profile, const struct surroundings *around, uint32_t node,
                             capture_id stack)
{
    capture_id id = profile->catalog.stacks.items[stack].location;
    const struct capture_location *location = &profile->catalog.locations.items[id];
    const struct capture_function *function = &profile->catalog.functions.items[location->function];
    if (is_hidden(profile, around, node, stack, function))
        return node;
    struct profile_node child = {.parent = node, .frame = profile_frame_of(profile, location->function)};
    if (profile->selection.keep_lines) {
        child.line = location->line;
        child.compiled = location->flags & CAPTURE_LOCATION_COMPILED;
    }
    node = node_id(profile, child);
    if (function->kind == CAPTURE_FUNCTION_LUA && location->line)
        node = split_under(profile, node, SPLIT_LINE, id);
    return node;
}

/* Returns 0 where the surroundings make no difference. Callers have lower ids than their callees. */
static uint64_t path_key(const struct surroundings *around, capture_id stack)
{
    if (around->trace_frame && stack >= around->trace_stack)
        return KEY_OF_NUMBERS(around->root, stack, around->trace_frame, around->trace_stack);
    return around->root ? key_of_pair(around->root, stack) : 0;
}

static uint32_t path_of_stack(struct profile *profile, const struct surroundings *around, capture_id stack)
{
    struct profile_builder *builder = profile->builder;
    const struct capture_stack *stacks = profile->catalog.stacks.items;
    uint32_t node = around->root;
    for (builder->pending.count = 0; stack; stack = stacks[stack].caller) {
        uint64_t key = path_key(around, stack);
        uint32_t known =
            key ? key_table_get(&builder->paths, key) : builder->stack_facts.items[stack].plain_path;
        if (known) {
            node = known - 1;
            break;
        }
        *ARRAY_PUSH(builder->pending) = stack;
    }
    while (builder->pending.count) {
        stack = builder->pending.items[--builder->pending.count];
        node = add_location(profile, around, node, stack);
        if (around->trace_frame && stack == around->trace_stack)
            node = child_of(profile, node, around->trace_frame);
        uint64_t key = path_key(around, stack);
        *(key ? key_table_at(&builder->paths, key) : &builder->stack_facts.items[stack].plain_path) =
            node + 1;
    }
    return node;
}

static uint32_t split_by_zones(struct profile *profile, uint32_t node, capture_id zone)
{
    struct profile_builder *builder = profile->builder;
    for (builder->pending.count = 0; zone; zone = profile->catalog.zones.items[zone].parent)
        *ARRAY_PUSH(builder->pending) = zone;
    while (builder->pending.count)
        node = split_under(profile, node, SPLIT_ZONE, builder->pending.items[--builder->pending.count]);
    return node;
}

static struct surroundings surroundings_of(struct profile *profile, const struct capture_sample *sample)
{
    unsigned splits = profile->selection.splits;
    struct surroundings around = {0};
    if (!splits)
        return around;
    around.root =
        split_under(profile, 0, SPLIT_PROCESS, profile->catalog.threads.items[sample->thread].process);
    around.root = split_under(profile, around.root, SPLIT_THREAD, sample->thread);
    if (sample->vm)
        around.root = split_under(profile, around.root, SPLIT_VM, sample->vm);
    if (splits & SPLIT_ZONE)
        around.root = split_by_zones(profile, around.root, sample->zone);
    around.root = split_under(profile, around.root, SPLIT_STATE, sample->state);
    if ((splits & SPLIT_TRACE) && sample->trace) {
        capture_id trace_stack = profile->builder->stack_facts.items[sample->stack].trace_stack;
        around.trace_frame = frame_of_split(profile, SPLIT_TRACE, sample->trace);
        around.trace_stack = trace_stack ? trace_stack : sample->stack;
    }
    return around;
}

/* Every sample needs a frame, so that the stacks add up to the total. */
static uint32_t path_without_frames(struct profile *profile, const struct surroundings *around,
                                    const struct capture_sample *sample)
{
    if (sample->stack)
        return child_of(profile, around->root, frame_of_marker(profile, "[host]"));
    uint32_t node = around->root;
    if (!(profile->selection.splits & SPLIT_STATE))
        node = child_of(profile, node, frame_of_split(profile, SPLIT_STATE, sample->state));
    return around->trace_frame ? child_of(profile, node, around->trace_frame) : node;
}

uint32_t path_of_sample(struct profile *profile, const struct capture_sample *sample)
{
    struct surroundings around = surroundings_of(profile, sample);
    uint32_t node = path_of_stack(profile, &around, sample->stack);
    return node == around.root ? path_without_frames(profile, &around, sample) : node;
}

bool path_passes(const struct profile *profile, const struct capture_sample *sample, uint32_t node)
{
    const struct profile_builder *builder = profile->builder;
    if (!profile->selection.focus.count && !profile->selection.ignore.count)
        return true;
    /* Hidden frames and added ones both count. */
    unsigned matches = builder->stack_facts.items[sample->stack].matches | builder->node_matches.items[node];
    return !(matches & MATCH_IGNORE) && (!profile->selection.focus.count || (matches & MATCH_FOCUS));
}
