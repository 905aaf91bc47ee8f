#include "inspect/encode/jit_zone.h"

#include "inspect/encode/zone_list.h"

enum {
    VALUE_SIZE = 8,
    MAX_NODES = 4096,
    LONGEST_PAUSE = 256
};

/* The object that the value at `address` refers to, or 0 if it has another type. */
static vm_address read_object(struct reader *reader, const struct vm_layout *layout, vm_address address,
                              uint64_t type)
{
    uint64_t value = read_u64(reader, address);
    unsigned shift = layout->gc64 ? 47 : 32;
    return ~value >> shift == type ? value & ((UINT64_C(1) << shift) - 1) : 0;
}

/* Strings hash by a secret seed, so every node has to be looked at. `name` has at most 8 bytes. */
static vm_address find_node(struct reader *reader, const struct vm_layout *layout, vm_address table,
                            const char *name, uint32_t size)
{
    uint32_t mask = read_u32(reader, member(table, layout->table.hash_mask));
    vm_address node = read_ref(reader, layout, member(table, layout->table.nodes));
    for (uint32_t i = 0; table && node && i <= mask && mask < MAX_NODES; i++) {
        vm_address key = read_object(reader, layout, member(node, layout->table.node_key), OBJECT_STRING);
        char text[8];
        /* The key of a removed entry may be a freed string. */
        if (key && read_object(reader, layout, node, OBJECT_TABLE) &&
            read_u32(reader, member(key, layout->string.length)) == size &&
            reader_copy(reader, member(key, layout->string.size), text, size) && !memcmp(text, name, size))
            return node;
        node = member(node, layout->table.node_size);
    }
    return 0;
}

static void find_module(struct jit_zone_search *search, struct reader *reader, const struct vm_layout *layout,
                        vm_address global)
{
    vm_address registry = read_object(reader, layout, member(global, layout->global.registry), OBJECT_TABLE);
    vm_address node = find_node(reader, layout, registry, "_LOADED", sizeof "_LOADED" - 1);
    search->global = global;
    search->loaded = node ? read_object(reader, layout, node, OBJECT_TABLE) : 0;
    search->nodes = read_ref(reader, layout, member(search->loaded, layout->table.nodes));
    search->node = find_node(reader, layout, search->loaded, "jit.zone", sizeof "jit.zone" - 1);
    search->key = read_u64(reader, member(search->node, layout->table.node_key));
}

static bool is_still_there(struct jit_zone_search *search, struct reader *reader,
                           const struct vm_layout *layout, vm_address global)
{
    return search->global == global &&
           read_ref(reader, layout, member(search->loaded, layout->table.nodes)) == search->nodes &&
           read_u64(reader, member(search->node, layout->table.node_key)) == search->key;
}

static vm_address module_table(struct jit_zone_search *search, struct reader *reader,
                               const struct vm_layout *layout, vm_address global)
{
    search->samples += search->samples < LONGEST_PAUSE * 32;
    if (search->node && !is_still_there(search, reader, layout, global)) {
        find_module(search, reader, layout, global);
        search->samples = search->pause = 0;
    } else if (!search->node && search->pause-- == 0) {
        find_module(search, reader, layout, global);
        search->pause = search->samples / 32;
    }
    return search->node ? read_object(reader, layout, search->node, OBJECT_TABLE) : 0;
}

void jit_zone_list(struct jit_zone_search *search, const struct stack *stack, struct reader *reader,
                   struct zone_list *out)
{
    const struct vm_layout *layout = stack->build->layout;
    bool can_read = layout->global.registry != LAYOUT_ABSENT && layout->table.nodes != LAYOUT_ABSENT;
    vm_address table = can_read ? module_table(search, reader, layout, stack->global) : 0;
    if (!table)
        return;
    vm_address array = read_ref(reader, layout, member(table, layout->table.array));
    uint32_t size = read_u32(reader, member(table, layout->table.array_size));
    for (uint32_t i = 1; i < size && out->count < ZONE_MAX_DEPTH; i++) {
        vm_address name = read_object(reader, layout, array + (vm_address)i * VALUE_SIZE, OBJECT_STRING);
        if (!name)
            break;
        uint32_t length = read_u32(reader, member(name, layout->string.length));
        out->zones[out->count++] =
            (struct listed_zone){.name = member(name, layout->string.size),
                                 .name_size = length < ZONE_MAX_NAME ? length : ZONE_MAX_NAME};
    }
}
