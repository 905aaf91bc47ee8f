/* The filters and splits that every reader takes. */
#pragma once

#include "base/allocate.h"
#include "cli/options/command.h"
#include "cli/support/pattern.h"
#include "symbolize/native/debug_folders.h"

#include <stdint.h>

extern const struct option_spec selection_options[];
/* A reader lists this among its groups. */
#define FILTERS_GROUP                                                                                        \
    {                                                                                                        \
        .title = "Filters", .options = selection_options                                                     \
    }

enum split {
    SPLIT_PROCESS = 1 << 0,
    SPLIT_THREAD = 1 << 1,
    SPLIT_STATE = 1 << 2,
    SPLIT_ZONE = 1 << 3,
    SPLIT_TRACE = 1 << 4,
    SPLIT_LINE = 1 << 5,
    SPLIT_VM = 1 << 6,
};

enum selection_flag {
    SELECT_KEEP_LINES = 1 << 0,     /* nodes differ by their current line */
    SELECT_FOLD_INTERNALS = 1 << 1, /* LuaJIT's own C code counts as its caller, unless --internals */
    SELECT_OWN_NOTICES = 1 << 2,    /* the caller shows the recorder's warnings */
    SELECT_KEEP_CODE = 1 << 3,      /* the catalog holds bytecode and machine code */
    SELECT_NEEDS_BINARIES = 1 << 4, /* --debug-dir may be meant for code, and not for names */
    SELECT_NO_BYSTANDERS =
        1 << 5, /* in wall mode, idle processes without Lua go, unless a filter names one */
};

typedef ARRAY(const char *) text_list;
typedef ARRAY(struct pattern *) pattern_list;

/* Zeroed, it selects everything. A sample must pass every filter, and any one of a filter's values. */
struct selection {
    text_list pids, threads, zones; /* the texts are the caller's */
    pattern_list focus, ignore;
    unsigned states; /* a bit for each enum vm_state */
    unsigned splits;
    uint64_t from, to, slower_than; /* nanoseconds; `to` is 0 for the end */
    bool only_slow;
    bool lua_only, live, on_cpu, off_cpu, blocked, runnable, no_bystanders, no_idle;
    bool keep_lines, fold_internals, own_notices, keep_code, needs_binaries;
    struct debug_folders debug_folders;
    text_list source_paths; /* folders and zip archives */
    bool quiet;             /* no warnings */
    char *words;            /* the filters that were given, as for a shell: "--zone frame --to 2"; or NULL */
};

/* Returns an exit status, having printed the error. After an error there is nothing to deinit. */
int selection_init(struct selection *selection, const struct arguments *arguments, unsigned flags);
void selection_deinit(struct selection *selection);
