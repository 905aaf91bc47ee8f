/* The container of capture format 1. docs/format.md has the whole of it.
 *
 *   capture    = signature frame*
 *   signature  = magic version:u32le
 *   frame      = one zstd frame, with its content size and checksum, of: record*
 *   record     = tag:varint size:varint payload[size]
 *   payload    = field*                                   an event
 *              | id_step:varint field*                    a definition
 *              | count:varint (size:varint varint*)*      a stream: one column for each field */
#pragma once

#include <elf.h>

#define CAPTURE_MAGIC "\x89LJPROF\n"
#define CAPTURE_DEFAULT_MACHINE EM_X86_64 /* of a capture that names no processor */

enum {
    CAPTURE_FORMAT_VERSION = 1,
    CAPTURE_MAGIC_SIZE = 8,
    CAPTURE_SIGNATURE_SIZE = CAPTURE_MAGIC_SIZE + 4,
    CAPTURE_MAX_FRAME_SIZE = 16 << 20, /* before compression */
    CAPTURE_MAX_TEXT_SIZE = 16 << 10,  /* the writer cuts a longer text */
    CAPTURE_MAX_BYTES_SIZE = 4 << 20,  /* the writer leaves longer bytes out */
    CAPTURE_MAX_STACK_DEPTH = 8192,
    CAPTURE_MAX_FIELDS = 24,
    CAPTURE_NANOSECONDS_PER_TICK = 1000,
    /* The recorder keeps the machine code of each trace with this many samples, and this many bytes of
     * other traces' code. */
    CAPTURE_HOT_TRACE_SAMPLES = 16,
    CAPTURE_COLD_CODE_SIZE = 8 << 10,
};
