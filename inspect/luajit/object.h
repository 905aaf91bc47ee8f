/* LuaJIT's objects, read through a reader and a layout. Async-signal-safe. A read that fails gives 0.
 *
 *   global_State ── registry ──> table ── "_LOADED" ──> table of modules
 *     │  ^                        ├── metatable ──> table
 *     │  │ global                 ├── array ──> value, value, ...                       (table.h)
 *     v  │                        └── nodes ──> [value | key | next], ...
 *   thread (a coroutine)
 *     ├── environment ──> table of globals
 *     └── stack ──> value, ... [function][link] value, ...                              (frame.h)
 *                                  │
 *   function (a closure) <─────────┘
 *     ├── a C function, and its upvalues as values; or else
 *     ├── upvalues ──> upvalue ── value ──> a slot of a stack while open, then its own
 *     └── bytecode ───────────┐
 *                             v
 *   prototype  [ header | bytecode | object constants | numbers | upvalue refs | lines and names ]
 *     └── chunk name ──> string  [ header | text ]    ^ constants
 *
 * Every object starts with a reference to the next in a list of the collector's,
 * a byte of marks and a byte with its type. value.h has references and tagged values. */
#pragma once

#include "contract/record_prototype.h"
#include "inspect/luajit/value.h"

static inline enum object_type object_type_of(struct reader *reader, const struct vm_layout *layout,
                                              vm_address object)
{
    return (enum object_type)read_u8(reader, member(object, layout->object.type));
}

/* Where a function or a userdata has its table of globals.
 * A userdata has its metatable where a table does. */
static inline int32_t environment_offset(const struct vm_layout *layout)
{
    return 2 * reference_size(layout);
}

/* Strings */

static inline uint32_t string_length(struct reader *reader, const struct vm_layout *layout, vm_address string)
{
    return read_u32(reader, member(string, layout->string.length));
}

static inline vm_address string_text(const struct vm_layout *layout, vm_address string)
{
    return member(string, layout->string.size);
}

bool string_equals(struct reader *reader, const struct vm_layout *layout, vm_address string, const char *text,
                   size_t length);

/* Copies as much of the text as fits, and a NUL. Leaves "" and returns false if it is no readable string. */
bool string_copy(struct reader *reader, const struct vm_layout *layout, vm_address string, char *out,
                 size_t capacity);

/* Functions */

/* The values of function_id. Higher ones are builtins. */
enum {
    FUNCTION_LUA = 0,
    FUNCTION_C = 1
};

static inline uint8_t function_id(struct reader *reader, const struct vm_layout *layout, vm_address function)
{
    return read_u8(reader, member(function, layout->function.builtin_id));
}

static inline uint8_t function_upvalue_count(struct reader *reader, const struct vm_layout *layout,
                                             vm_address function)
{
    return read_u8(reader, member(function, layout->function.upvalue_count));
}

/* The prototype that a closure runs, or 0 if it is no Lua function. */
vm_address function_prototype(struct reader *reader, const struct vm_layout *layout, vm_address function);

/* The upvalue object of a Lua function. */
static inline vm_address function_upvalue(struct reader *reader, const struct vm_layout *layout,
                                          vm_address function, uint32_t index)
{
    return read_ref(reader, layout, ref_element(layout, member(function, layout->function.upvalues), index));
}

/* A C function holds its upvalues' values itself. */
static inline uint64_t c_function_upvalue(struct reader *reader, const struct vm_layout *layout,
                                          vm_address function, uint32_t index)
{
    return read_u64(reader, member(function, layout->function.c_upvalues) + (vm_address)index * VALUE_SIZE);
}

static inline uint64_t upvalue_value(struct reader *reader, const struct vm_layout *layout,
                                     vm_address upvalue)
{
    return read_u64(reader, read_ref(reader, layout, member(upvalue, layout->upvalue.value)));
}

/* Prototypes */

struct prototype_shape prototype_read_shape(struct reader *reader, const struct vm_layout *layout,
                                            vm_address prototype);

static inline vm_address prototype_chunk_name(struct reader *reader, const struct vm_layout *layout,
                                              vm_address prototype)
{
    return read_ref(reader, layout, member(prototype, layout->prototype.chunk_name));
}

/* A string, a template table, a child prototype or a cdata. They lie below `constants`, the first highest. */
static inline vm_address prototype_object_constant(struct reader *reader, const struct vm_layout *layout,
                                                   vm_address constants, uint32_t index)
{
    return read_ref(reader, layout, ref_element(layout, constants, -1 - (int64_t)index));
}

/* Threads */

/* The values of thread_status. Higher ones are the error that ended the coroutine. */
enum {
    THREAD_OK = 0, /* running, resuming another, finished or not yet started */
    THREAD_YIELDED = 1
};

static inline uint8_t thread_status_of(struct reader *reader, const struct vm_layout *layout,
                                       vm_address thread)
{
    return read_u8(reader, member(thread, layout->thread.status));
}

static inline vm_address thread_global(struct reader *reader, const struct vm_layout *layout,
                                       vm_address thread)
{
    return read_ref(reader, layout, member(thread, layout->thread.global));
}

/* The head of the list of a thread's open upvalues, which follows its stack. */
static inline int32_t open_upvalues_offset(const struct vm_layout *layout)
{
    return layout->thread.stack + reference_size(layout);
}

/* The global state */

enum {
    /* In hookmask: a hook, a finalizer or an event handler is running, or the VM is being closed. */
    HOOK_ACTIVE = 0x10
};

static inline vm_address global_main_thread(struct reader *reader, const struct vm_layout *layout,
                                            vm_address global)
{
    return read_ref(reader, layout, member(global, layout->global.main_thread));
}

static inline vm_address global_registry(struct reader *reader, const struct vm_layout *layout,
                                         vm_address global)
{
    return read_value_as(reader, layout, member(global, layout->global.registry), OBJECT_TABLE);
}
