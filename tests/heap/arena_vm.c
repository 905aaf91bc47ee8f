#include "tests/heap/arena_vm.h"

#include <lauxlib.h>
#include <lualib.h>
#include <sys/mman.h>

#include "inspect/layout/discover.h"

const char EVERY_KIND_OF_OBJECT[] =
    "local ffi, buffer = require('ffi'), require('string.buffer')\n"
    "ffi.cdef('typedef struct { int x; } __attribute__((aligned(64))) wide;')\n"
    "local function work(...)\n"
    "  local held = {...}\n"
    "  pcall(function() local inner = {held} coroutine.yield(inner) end)\n"
    "end\n"
    "kept = {text = buffer.new():put(('x'):rep(3000)), view = buffer.new():set(('y'):rep(99)),\n"
    "        weak = setmetatable({{}, [{}] = 'a'}, {__mode = 'kv'}), file = io.stdout}\n"
    "for i = 1, 80 do\n"
    "  local proxy, thread = newproxy(true), coroutine.create(work)\n"
    "  getmetatable(proxy).__gc = function() end\n"
    "  local item = {i .. '', ffi.gc(ffi.new('wide'), function() end), ffi.new('char[?]', i), i + 1LL, "
    "proxy}\n"
    "  coroutine.resume(thread, item, i)\n"
    "  item[40], item.thread, item.next = i, thread, kept.list\n"
    "  kept.list = i % 8 == 0 and item or kept.list\n"
    "end\n"
    "function kept.hot() local sum = 0 for i = 1, 300 do sum = sum + #kept.list + i % 3 end return sum end\n"
    "kept.hot()\n";

static size_t used;

static void *allocate_in_arena(void *context, void *block, size_t old_size, size_t size)
{
    (void)context;
    uint8_t *moved = size && used + size <= ARENA_SIZE ? (uint8_t *)ARENA_ADDRESS + used : NULL;
    if (size && !moved)
        return NULL;
    used += (size + 15) / 16 * 16;
    if (block && moved)
        memcpy(moved, block, old_size < size ? old_size : size);
    if (block)
        memset(block, 0xa5, old_size);
    return moved;
}

lua_State *arena_vm_open(void)
{
    void *arena =
        mmap((void *)ARENA_ADDRESS, ARENA_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    used = 0;
    lua_State *lua = arena == (void *)ARENA_ADDRESS ? lua_newstate(allocate_in_arena, NULL) : NULL;
    if (!lua)
        abort();
    luaL_openlibs(lua);
    return lua;
}

void arena_vm_close(lua_State *lua)
{
    lua_close(lua);
    munmap((void *)ARENA_ADDRESS, ARENA_SIZE);
}

void arena_vm_run(lua_State *lua, const char *code)
{
    if (luaL_loadbuffer(lua, code, strlen(code), "=test") == 0 && lua_pcall(lua, 0, 0, 0) == 0)
        return;
    fprintf(stderr, "%s\n", lua_tostring(lua, -1));
    abort();
}

size_t arena_used(void)
{
    return (used / READER_PAGE_SIZE + 1) * READER_PAGE_SIZE;
}

static int find_first(struct dl_phdr_info *info, size_t size, void *module)
{
    (void)size;
    return find_lua_module(info, module);
}

static const struct vm_description *description(void)
{
    static struct vm_description described;
    struct lua_module module;
    if (!described.layout.features &&
        !(dl_iterate_phdr(find_first, &module) &&
          describe_vm(&module, &(struct describe_options){.without_child = true}, &described)))
        abort();
    return &described;
}

const struct vm_layout *arena_layout(void)
{
    return &description()->layout;
}

struct image {
    const uint8_t *bytes;
    size_t size;
};

static const uint8_t *map_page(struct reader *reader, vm_address page)
{
    const struct image *image = reader->context;
    return page - ARENA_ADDRESS < image->size ? image->bytes + (page - ARENA_ADDRESS) : NULL;
}

void arena_find_paths(struct heap_paths *out, const uint8_t *bytes, size_t size, struct thread_words words)
{
    const struct vm_layout *layout = arena_layout();
    struct reader reader = {.map_page = map_page, .context = &(struct image){bytes, size}, .round = 1};
    struct vm_heap heap;
    if (!vm_heap_init(&heap, &reader, layout, member(ARENA_ADDRESS, layout->thread.size), size))
        abort();
    heap.words = words;
    heap_paths_find(out, &heap, description(), NULL, NULL);
}
