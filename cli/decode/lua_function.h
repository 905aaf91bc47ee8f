/* A prototype as a function of the capture. Slots, traces and the search for names share it. */
#pragma once

#include "cli/decode/vms.h"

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

enum decode_result lua_function_define(struct decoder_stream *stream, const void *payload, size_t size);

struct lua_function *lua_function_retain(struct lua_function *function);
void lua_function_release(struct lua_function *function); /* takes NULL too */

/* Does nothing unless `rank` is higher than that of the name it has. An empty name makes it anonymous. */
void lua_function_rename(struct decoder *decoder, struct lua_function *function, const struct name *name,
                         enum name_rank rank);

/* `vm` is the one that runs it, or NULL. The flags are those of enum capture_location_flag. */
capture_id lua_location(struct decoder_stream *stream, struct decoded_vm *vm, struct lua_function *function,
                        uint32_t position, uint32_t flags);

/* For a prototype in the short form. */
capture_id lua_location_at_line(struct decoder_stream *stream, struct decoded_vm *vm,
                                struct lua_function *function, uint32_t line);
