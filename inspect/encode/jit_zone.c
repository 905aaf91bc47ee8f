#include "inspect/encode/jit_zone.h"

#include "inspect/encode/zone_list.h"
#include "inspect/luajit/table.h"

enum {
    LONGEST_PAUSE = 256
};

static void find_module(struct jit_zone_search *search, struct reader *reader, const struct vm_layout *layout,
                        vm_address global)
{
    search->global = global;
    search->loaded = global_loaded_modules(reader, layout, global);
    search->nodes = read_ref(reader, layout, member(search->loaded, layout->table.nodes));
    search->node = table_find_node(reader, layout, search->loaded, "jit.zone", OBJECT_TABLE);
    search->key = node_key(reader, layout, search->node);
}

static bool is_still_there(struct jit_zone_search *search, struct reader *reader,
                           const struct vm_layout *layout, vm_address global)
{
    return search->global == global &&
           read_ref(reader, layout, member(search->loaded, layout->table.nodes)) == search->nodes &&
           node_key(reader, layout, search->node) == search->key;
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
    return search->node ? value_as(layout, node_value(reader, search->node), OBJECT_TABLE) : 0;
}

void jit_zone_list(struct jit_zone_search *search, const struct stack *stack, struct reader *reader,
                   struct zone_list *out)
{
    const struct vm_layout *layout = stack->build->layout;
    bool can_read = layout->global.registry != LAYOUT_ABSENT && layout->table.nodes != LAYOUT_ABSENT;
    vm_address table = can_read ? module_table(search, reader, layout, stack->global) : 0;
    if (!table)
        return;
    struct table_parts parts = table_parts_of(reader, layout, table);
    for (uint32_t i = 1; i < parts.array_size && out->count < ZONE_MAX_DEPTH; i++) {
        vm_address name = value_as(layout, table_item(reader, &parts, i), OBJECT_STRING);
        if (!name)
            break;
        uint32_t length = string_length(reader, layout, name);
        out->zones[out->count++] = (struct listed_zone){
            .name = string_text(layout, name), .name_size = length < ZONE_MAX_NAME ? length : ZONE_MAX_NAME};
    }
}
