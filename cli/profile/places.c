#include "cli/profile/places.h"

#include "symbolize/lua/module_path.h"

struct place_finder {
    struct places *places;
    struct key_table index;
};

static uint32_t find_place(struct place_finder *finder, const char *name, size_t length, uint32_t parent)
{
    uint32_t *number = key_table_at(&finder->index, key_of_bytes(name, length, 0));
    if (!*number) {
        *number = (uint32_t)finder->places->list.count;
        *ARRAY_PUSH(finder->places->list) = (struct place){copy_bytes(name, length), parent};
    }
    return *number;
}

static uint32_t find_named(struct place_finder *finder, const char *name)
{
    return find_place(finder, name, strlen(name), 0);
}

static uint32_t find_directory(struct place_finder *finder, const char *file)
{
    while (strncmp(file, "./", 2) == 0)
        file += 2;
    uint32_t directory = 0;
    for (const char *slash = strchr(file, '/'); slash; slash = strchr(slash + 1, '/'))
        directory = find_place(finder, file, slash == file ? 1 : (size_t)(slash - file), directory);
    return directory ? directory : find_named(finder, ".");
}

/* A plugin's scripts lie beside its `lua` folder, and are known by the modules there. */
static void note_plugin_folder(struct place_finder *finder, const char *file)
{
    size_t length = plugin_folder_length(file);
    struct name package = package_of_path(file);
    if (length && !key_table_get(&finder->index, key_of_bytes(file, length, 1))) {
        uint32_t place = find_named(finder, package.text);
        *key_table_at(&finder->index, key_of_bytes(file, length, 1)) = place;
    }
}

static uint32_t find_package(struct place_finder *finder, const char *file)
{
    size_t length = script_folder_length(file);
    uint32_t plugin = length ? key_table_get(&finder->index, key_of_bytes(file, length, 1)) : 0;
    struct name package = package_of_path(file);
    return plugin ? plugin : find_named(finder, *package.text ? package.text : file);
}

static uint32_t place_of_file(struct place_finder *finder, const char *file, enum grouping grouping)
{
    if (grouping == GROUP_BY_FILE)
        return find_named(finder, file);
    /* The name of a chunk from a string may hold any text. */
    if (*file == '[')
        return find_named(finder, "[strings]");
    return (grouping == GROUP_BY_PACKAGE ? find_package : find_directory)(finder, file);
}

static bool has_lua_file(const struct profile_frame *frame)
{
    return frame->kind == CAPTURE_FUNCTION_LUA || frame_is_load(frame);
}

/* Between `require` and the chunk that it loads lies only the loader, which a host may have written in Lua.
 * Charge the time to the chunk and the code that required it, not to the loader. */
static uint32_t user_of_load(const struct profile *profile, uint32_t load)
{
    for (uint32_t node = profile->nodes.items[load].parent; node; node = profile->nodes.items[node].parent) {
        const struct profile_frame *frame = &profile->frames.items[profile->nodes.items[node].frame];
        if (frame->kind == CAPTURE_FUNCTION_LUA && !strcmp(frame->name, "<main>"))
            break;
        if (!strcmp(frame->label, "require") || !strcmp(frame->label, "lj_cf_package_require"))
            return node;
    }
    return profile->nodes.items[load].parent;
}

static void assign_frames(struct places *places, enum grouping grouping)
{
    const struct profile *profile = places->profile;
    struct place_finder finder = {places, {0}};
    *ARRAY_PUSH(places->list) = (struct place){0};
    for (size_t i = 1; grouping == GROUP_BY_PACKAGE && i < profile->frames.count; i++) {
        if (has_lua_file(&profile->frames.items[i]))
            note_plugin_folder(&finder, profile->frames.items[i].file);
    }
    for (uint32_t i = 1; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        if (grouping == GROUP_BY_FUNCTION) {
            *ARRAY_PUSH(places->list) = (struct place){0};
            places->of_frame[i] = i;
        } else if (has_lua_file(frame)) {
            places->of_frame[i] = place_of_file(&finder, frame->file, grouping);
        }
    }
    key_table_deinit(&finder.index);
}

void places_init(struct places *places, const struct profile *profile, enum grouping grouping)
{
    *places = (struct places){.profile = profile,
                              .grouping = grouping,
                              .of_frame = allocate(profile->frames.count, sizeof(uint32_t)),
                              .charged = allocate(profile->nodes.count, sizeof(uint32_t)),
                              .next_counted = allocate(profile->nodes.count, sizeof(uint32_t))};
    assign_frames(places, grouping);
    for (uint32_t i = 1; i < profile->nodes.count; i++) {
        const struct profile_node *node = &profile->nodes.items[i];
        uint32_t place = places->of_frame[node->frame];
        bool skips_loader =
            grouping == GROUP_BY_PACKAGE && frame_is_load(&profile->frames.items[node->frame]);
        places->charged[i] = place ? place : places->charged[node->parent];
        places->next_counted[i] = skips_loader ? user_of_load(profile, i) : node->parent;
    }
}

void places_merge(struct places *places, const uint32_t *leaders)
{
    for (size_t i = 0; i < places->profile->frames.count; i++)
        places->of_frame[i] = leaders[places->of_frame[i]];
    for (size_t i = 0; i < places->profile->nodes.count; i++)
        places->charged[i] = leaders[places->charged[i]];
}

void places_deinit(struct places *places)
{
    for (size_t i = 0; i < places->list.count; i++)
        free(places->list.items[i].name);
    free(places->list.items);
    free(places->of_frame);
    free(places->charged);
    free(places->next_counted);
}

struct place_weights *weigh_places(const struct places *places, const uint64_t *node_weights)
{
    const struct profile *profile = places->profile;
    const struct place *list = places->list.items;
    struct place_weights *weights = allocate(places->list.count, sizeof *weights);
    uint32_t *last_counted = allocate(places->list.count, sizeof *last_counted);
    for (uint32_t leaf = 1; leaf < profile->nodes.count; leaf++) {
        uint64_t weight = node_weights[leaf];
        if (!weight)
            continue;
        uint32_t place = places->charged[leaf];
        weights[place].self += weight;
        weights[0].total += place ? 0 : weight;
        do
            weights[place].subtree += weight;
        while ((place = list[place].parent));
        for (uint32_t node = leaf; node; node = places->next_counted[node]) {
            place = places->of_frame[profile->nodes.items[node].frame];
            for (; place && last_counted[place] != leaf; place = list[place].parent) {
                last_counted[place] = leaf;
                weights[place].total += weight;
            }
        }
    }
    free(last_counted);
    return weights;
}

struct place_weights *weigh_all_places(const struct places *places)
{
    const struct profile *profile = places->profile;
    uint64_t *node_weights = allocate(profile->nodes.count, sizeof *node_weights);
    for (size_t i = 0; i < profile->stacks.count; i++)
        node_weights[profile->stacks.items[i].node] += profile->stacks.items[i].weight;
    struct place_weights *weights = weigh_places(places, node_weights);
    free(node_weights);
    return weights;
}

bool *find_redundant_places(const struct places *places, const struct place_weights *weights)
{
    bool *is_redundant = allocate(places->list.count, sizeof *is_redundant);
    for (size_t i = 1; i < places->list.count; i++) {
        uint32_t parent = places->list.items[i].parent;
        if (parent && weights[parent].subtree == weights[i].subtree &&
            weights[parent].total == weights[i].total)
            is_redundant[parent] = true;
    }
    return is_redundant;
}
