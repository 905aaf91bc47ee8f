/* A prototype as a function of the capture. Slots, traces and the search for names share it. */
#pragma once

#include "cli/decode/name_rank.h"
#include "cli/decode/vms.h"
#include "symbolize/lua/name_text.h"
#include "symbolize/lua/prototype.h"

struct lua_function {
    struct prototype *prototype; /* as last sent */
    uint64_t variant;
    uint32_t references;

    /* From its first use on. */
    char *file;
    char *source_path;
    uint64_t source_hash;
    bool is_builtin;
    struct name name;
    enum name_rank rank;
    struct written_id written;

    struct loop_reviews *reviews;
};

struct lua_function *lua_function_retain(struct lua_function *function);
void lua_function_release(struct lua_function *function); /* takes NULL too */

/* Does nothing unless `rank` is higher than that of the name it has. An empty name makes it anonymous. */
void lua_function_rename(struct decoder *decoder, struct lua_function *function, const struct name *name,
                         enum name_rank rank);

/* Returns its id in the current capture. It has its file and its first name. */
capture_id lua_function_write(struct decoder *decoder, struct lua_function *function);
