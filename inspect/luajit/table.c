#include "inspect/luajit/table.h"

enum {
    MAX_SEARCHED_NODES = 4096
};

vm_address table_find_node(struct reader *reader, const struct vm_layout *layout, vm_address table,
                           const char *key, enum object_type type)
{
    struct table_parts parts = table_parts_of(reader, layout, table);
    if (!table || !parts.nodes || parts.node_count > MAX_SEARCHED_NODES)
        return 0;
    size_t length = strlen(key);
    for (uint32_t i = 0; i < parts.node_count; i++) {
        vm_address node = table_node(layout, &parts, i);
        if (type_of_value(layout, node_value(reader, node)) != type)
            continue;
        vm_address string = value_as(layout, node_key(reader, layout, node), OBJECT_STRING);
        if (string && string_equals(reader, layout, string, key, length))
            return node;
    }
    return 0;
}

vm_address table_field(struct reader *reader, const struct vm_layout *layout, vm_address table,
                       const char *key, enum object_type type)
{
    vm_address node = table_find_node(reader, layout, table, key, type);
    return node ? value_as(layout, node_value(reader, node), type) : 0;
}

vm_address global_loaded_modules(struct reader *reader, const struct vm_layout *layout, vm_address global)
{
    return table_field(reader, layout, global_registry(reader, layout, global), "_LOADED", OBJECT_TABLE);
}
