#include "inspect/layout/scratch.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "inspect/layout/layout_members.h"

/* Mapped in the child that calibrates, so that it costs the host nothing. */
static struct scratch *only_scratch;

#define API(name) #name, offsetof(struct lua_api, name)

bool lua_api_find(const struct lua_module *module, struct lua_api *out)
{
    static const struct {
        const char *name;
        size_t offset;
    } functions[] = {{API(luaL_newstate)}, {API(luaL_openlibs)},    {API(luaL_loadbuffer)}, {API(lua_pcall)},
                     {API(lua_atpanic)},   {API(lua_pushcclosure)}, {API(lua_setfield)},    {API(lua_settop)},
                     {API(lua_topointer)}, {API(lua_tolstring)},    {API(lua_tonumber)}};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        vm_address address = elf_image_symbol(&module->image, functions[i].name);
        if (!address)
            return false;
        memcpy((char *)out + functions[i].offset, &address, sizeof address);
    }
    return true;
}

/* Also the panic function: LuaJIT's own calls exit(), which would run the host's exit handlers. */
static int give_up(lua_State *thread)
{
    (void)thread;
    return (int)syscall(SYS_exit_group, 1);
}

/* Uses only members that the interpreter's code gave. */
static int observe(lua_State *thread)
{
    struct scratch *scratch = only_scratch;
    const struct vm_layout *layout = scratch->layout;
    if (scratch->sighting_count == MAX_SIGHTINGS)
        return 0;
    struct sighting *sighting = &scratch->sightings[scratch->sighting_count++];
    sighting->thread = (uintptr_t)thread;
    vm_address c_frame = peek(sighting->thread, layout->thread.c_frame, 8) & ~(vm_address)3;
    memcpy(sighting->thread_copy, thread, MAX_OBJECT_SIZE);
    reader_copy(&scratch->reader, scratch->global, sighting->state_copy, (size_t)layout->global.dispatch);
    reader_copy(&scratch->reader, c_frame, sighting->c_frame_copy, MAX_OBJECT_SIZE);
    return 0;
}

static const uint8_t *map_in_place(struct reader *reader, vm_address page)
{
    (void)reader;
    return (const uint8_t *)page;
}

struct scratch *scratch_open(struct survey *survey, const struct lua_api *api)
{
    struct scratch *scratch =
        mmap(NULL, sizeof *scratch, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (scratch == MAP_FAILED)
        return NULL;
    only_scratch = scratch;
    scratch->api = *api;
    scratch->reader = (struct reader){.map_page = map_in_place, .round = 1};
    scratch->survey = survey;
    scratch->layout = &survey->description->layout;
    scratch->main_thread = api->luaL_newstate();
    if (!scratch->main_thread)
        return NULL;
    scratch->global =
        peek_reference(scratch, (uintptr_t)scratch->main_thread, scratch->layout->thread.global);
    api->lua_atpanic(scratch->main_thread, give_up);
    api->luaL_openlibs(scratch->main_thread);
    scratch_define(scratch, "observe", observe);
    scratch_run(scratch, "=setup", "collectgarbage('stop') if jit then jit.off() end");
    return scratch;
}

struct scratch *scratch_current(void)
{
    return only_scratch;
}

void scratch_define(struct scratch *scratch, const char *global_name, lua_function *function)
{
    scratch->api.lua_pushcclosure(scratch->main_thread, function, 0);
    scratch->api.lua_setfield(scratch->main_thread, LUA_GLOBALS_INDEX, global_name);
}

/* Leaves the first result as the only value on the stack. */
static void execute(struct scratch *scratch, const char *chunk_name, const char *code)
{
    lua_State *thread = scratch->main_thread;
    scratch->api.lua_settop(thread, 0);
    if (scratch->api.luaL_loadbuffer(thread, code, strlen(code), chunk_name) != 0 ||
        scratch->api.lua_pcall(thread, 0, 1, 0) != 0)
        give_up(thread);
}

void scratch_run(struct scratch *scratch, const char *chunk_name, const char *code)
{
    scratch->sighting_count = 0;
    execute(scratch, chunk_name, code);
}

__attribute__((format(printf, 2, 0))) static void evaluate(struct scratch *scratch, const char *format,
                                                           va_list arguments)
{
    char code[128] = "return ";
    size_t used = strlen(code);
    (void)vsnprintf(code + used, sizeof code - used, format, arguments);
    execute(scratch, "=expression", code);
}

vm_address scratch_object(struct scratch *scratch, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    evaluate(scratch, format, arguments);
    va_end(arguments);
    return (uintptr_t)scratch->api.lua_topointer(scratch->main_thread, 1);
}

uint64_t scratch_number(struct scratch *scratch, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    evaluate(scratch, format, arguments);
    va_end(arguments);
    return (uint64_t)(int64_t)scratch->api.lua_tonumber(scratch->main_thread, 1);
}

bool confirm(struct scratch *scratch, const int32_t *field, bool holds)
{
    const struct layout_member *member = member_at(scratch->layout, field);
    if (!holds)
        survey_doubt(scratch->survey, member->needed_by, member->name);
    return holds;
}

static bool both_have(struct observation first, struct observation second, int32_t offset, int32_t width)
{
    return peek(first.object, offset, width) == first.value &&
           peek(second.object, offset, width) == second.value;
}

bool settle_within(struct scratch *scratch, int32_t *field, int32_t width, int32_t limit,
                   struct observation first, struct observation second)
{
    if (*field >= 0 && *field + width <= limit && both_have(first, second, *field, width))
        return true;
    int matches = 0;
    int32_t found = LAYOUT_ABSENT;
    for (int32_t offset = 0; offset + width <= limit; offset += width) {
        if (both_have(first, second, offset, width)) {
            found = offset;
            matches++;
        }
    }
    *field = matches == 1 ? found : LAYOUT_ABSENT;
    return confirm(scratch, field, matches == 1);
}
