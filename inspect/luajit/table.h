/* LuaJIT's tables: an array part, indexed from 0, and a hash part of nodes. Async-signal-safe.
 *
 * A node whose value is nil is free, and its key may refer to an object that has been freed. So look at the
 * value first. */
#pragma once

#include "inspect/luajit/object.h"

struct table_parts {
    vm_address array, nodes;
    uint32_t array_size;
    uint32_t node_count; /* an empty hash part is one free node, which all such tables share */
};

static inline struct table_parts table_parts_of(struct reader *reader, const struct vm_layout *layout,
                                                vm_address table)
{
    return (struct table_parts){.array = read_ref(reader, layout, member(table, layout->table.array)),
                                .nodes = read_ref(reader, layout, member(table, layout->table.nodes)),
                                .array_size = read_u32(reader, member(table, layout->table.array_size)),
                                .node_count = read_u32(reader, member(table, layout->table.hash_mask)) + 1};
}

static inline vm_address table_metatable(struct reader *reader, const struct vm_layout *layout,
                                         vm_address table)
{
    return read_ref(reader, layout, member(table, layout->table.metatable));
}

static inline uint64_t table_item(struct reader *reader, const struct table_parts *parts, uint32_t index)
{
    return read_u64(reader, parts->array + (vm_address)index * VALUE_SIZE);
}

static inline vm_address table_node(const struct vm_layout *layout, const struct table_parts *parts,
                                    uint32_t index)
{
    return parts->nodes + (vm_address)index * (uint32_t)layout->table.node_size;
}

static inline uint64_t node_value(struct reader *reader, vm_address node)
{
    return read_u64(reader, node);
}

static inline uint64_t node_key(struct reader *reader, const struct vm_layout *layout, vm_address node)
{
    return read_u64(reader, member(node, layout->table.node_key));
}

enum table_weakness {
    WEAK_KEYS = 1 << 0,
    WEAK_VALUES = 1 << 1
};

/* What a metatable's __mode string, which may be 0, makes weak. */
static inline uint32_t weakness_of_mode(struct reader *reader, const struct vm_layout *layout,
                                        vm_address mode)
{
    char text[16];
    string_copy(reader, layout, mode, text, sizeof text);
    return (strchr(text, 'k') ? WEAK_KEYS : 0) | (strchr(text, 'v') ? WEAK_VALUES : 0);
}

/* The node that holds a value of that type under a string key, or 0. Strings hash by a secret seed, so this
 * looks at every node, and gives up on a table of more than 4,096. */
vm_address table_find_node(struct reader *reader, const struct vm_layout *layout, vm_address table,
                           const char *key, enum object_type type);

/* The object that table_find_node finds, or 0. */
vm_address table_field(struct reader *reader, const struct vm_layout *layout, vm_address table,
                       const char *key, enum object_type type);

/* package.loaded, or 0. */
vm_address global_loaded_modules(struct reader *reader, const struct vm_layout *layout, vm_address global);
