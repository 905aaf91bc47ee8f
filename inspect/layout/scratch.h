/* A VM of our own, created with the host's Lua API in a throwaway child, in which we search for known values.
 * Its reader checks nothing: a bad pointer kills the child, and the parent then marks what was being checked
 * as unverified ("in doubt"). */
#pragma once

#include "inspect/layout/survey.h"

typedef struct lua_State lua_State;
typedef int lua_function(lua_State *thread);

enum {
    LUA_REGISTRY_INDEX = -10000,
    LUA_GLOBALS_INDEX = -10002,
    MAX_OBJECT_SIZE = 256,      /* how far into an object a field is looked for */
    MAX_STATE_SIZE = 16 * 1024, /* the same for global_State and jit_State together */
};

struct lua_api {
    lua_State *(*luaL_newstate)(void);
    void (*luaL_openlibs)(lua_State *);
    int (*luaL_loadbuffer)(lua_State *, const char *, size_t, const char *);
    int (*lua_pcall)(lua_State *, int, int, int);
    lua_function *(*lua_atpanic)(lua_State *, lua_function *);
    void (*lua_pushcclosure)(lua_State *, lua_function *, int);
    void (*lua_setfield)(lua_State *, int, const char *);
    void (*lua_settop)(lua_State *, int);
    const void *(*lua_topointer)(lua_State *, int);
    const char *(*lua_tolstring)(lua_State *, int, size_t *);
    double (*lua_tonumber)(lua_State *, int);
};

/* The VM's memory at one call of observe(), which scripts may call. */
struct sighting {
    vm_address thread;
    uint8_t thread_copy[MAX_OBJECT_SIZE];
    uint8_t state_copy[MAX_STATE_SIZE];
    uint8_t c_frame_copy[MAX_OBJECT_SIZE];
};

enum {
    MAX_SIGHTINGS = 4
};

struct scratch {
    struct lua_api api;
    struct reader reader;
    struct survey *survey;
    struct vm_layout *layout;
    lua_State *main_thread;
    vm_address global;
    size_t sighting_count; /* since the latest scratch_run began */
    struct sighting sightings[MAX_SIGHTINGS];
};

/* Returns false unless the module exports all of it. */
bool lua_api_find(const struct lua_module *module, struct lua_api *out);

/* A child has one scratch VM, which is never closed. Its JIT compiler starts out off. NULL on failure. */
struct scratch *scratch_open(struct survey *survey, const struct lua_api *api);
struct scratch *scratch_current(void);
void scratch_define(struct scratch *scratch, const char *global_name, lua_function *function);

/* These end the child if the Lua code fails: nothing can be learnt from a VM that does not run it. */
void scratch_run(struct scratch *scratch, const char *chunk_name, const char *code);
__attribute__((format(printf, 2, 3))) vm_address scratch_object(struct scratch *scratch, const char *format,
                                                                ...);
__attribute__((format(printf, 2, 3))) uint64_t scratch_number(struct scratch *scratch, const char *format,
                                                              ...);

static inline uint64_t peek(vm_address object, int32_t offset, int32_t width)
{
    return read_unsigned(&scratch_current()->reader, member(object, offset), (size_t)width);
}

static inline vm_address peek_reference(const struct scratch *scratch, vm_address object, int32_t offset)
{
    return peek(object, offset, reference_size(scratch->layout));
}

/* The object in a TValue. */
static inline vm_address peek_value(const struct scratch *scratch, vm_address object, int32_t offset)
{
    return value_address(scratch->layout, peek(object, offset, VALUE_SIZE));
}

struct observation {
    vm_address object;
    uint64_t value;
};

/* Finds a member's offset. Keeps the one in `field` if both objects have their expected values
 * there. Otherwise takes the only offset below `limit` where they do. If there is none, or several,
 * marks the member unverified. */
bool settle_within(struct scratch *scratch, int32_t *field, int32_t width, int32_t limit,
                   struct observation first, struct observation second);

static inline bool settle(struct scratch *scratch, int32_t *field, int32_t width, struct observation first,
                          struct observation second)
{
    return settle_within(scratch, field, width, MAX_OBJECT_SIZE, first, second);
}

#define SEEN(object, value) ((struct observation){(vm_address)(object), (uint64_t)(value)})

/* Marks the member unverified unless `holds`. Returns `holds`. */
bool confirm(struct scratch *scratch, const int32_t *field, bool holds);

/* The stages of calibration, in order. */
void calibrate_threads(struct scratch *scratch);
void calibrate_functions(struct scratch *scratch);
void calibrate_heap(struct scratch *scratch);
void calibrate_collector(struct scratch *scratch);
void calibrate_builtins(struct scratch *scratch);
void calibrate_traces(struct scratch *scratch);
void calibrate_snapshots(struct scratch *scratch);
void calibrate_penalties(struct scratch *scratch);
void calibrate_profile_mode(struct scratch *scratch);

/* The bytecode of the Lua function in a global variable. Only for stages after calibrate_functions. */
vm_address scratch_bytecode(struct scratch *scratch, const char *name);
