/* One walk in progress, shared by the parts of the walker.
 *
 * The walk follows the native stack. Each time C has entered the VM there is an activation of the interpreter
 * on it, with a C frame that names the coroutine. The walk replaces that native frame with Lua frames: from
 * the one that is running down to the one that C called. A trace runs inside an activation. */
#pragma once

#include "inspect/luajit/value.h"
#include "inspect/walk/walker.h"

enum {
    WALK_MAX_OPEN_THREADS = 16
};

/* A Lua thread that has been walked down to `base`, and has another activation further out. */
struct open_thread {
    vm_address thread, base;
};

struct walk {
    struct walker *walker;
    struct reader *reader;
    struct stack *stack;
    enum stack_mode mode;
    struct registers registers; /* of the current native frame */
    const struct registers *innermost;
    vm_address callee_entry; /* of the native function that it has called, or 0 */
    bool callee_throws;
    bool at_call;           /* its PC is a return address */
    bool in_protected_call; /* an activation so far was only running C code under protection */
    bool classified;        /* the state is settled: a Lua frame has been found */
    bool finished;          /* the mode needs no more */
    bool outside_vm;        /* a frame so far was foreign code's, called through the FFI */
    uint32_t native_count;  /* of frames so far, shown or not */
    uint32_t inner_call_count;
    uint32_t open_count;
    struct open_thread open[WALK_MAX_OPEN_THREADS];
};

struct activation {
    const struct vm_build *build;
    const struct vm_layout *layout;
    vm_address c_frame, thread, global;
};

static inline vm_address walk_pc(const struct walk *walk)
{
    return walk->registers.value[REGISTER_PC] - walk->at_call;
}

static inline vm_address walk_sp(const struct walk *walk)
{
    return walk->registers.value[REGISTER_SP];
}

/* Whether a return address is the one that a fiber's first function is given. */
bool is_start_of_fiber(struct walk *walk, vm_address return_address);

/* Whether `pc` is in the entry code of the loader or of a program, which has no caller. */
bool is_start_of_process(struct walk *walk, vm_address pc);

/* Adds a native frame, or a FRAME_UNKNOWN in place of some. */
void walk_add_native(struct walk *walk, struct frame frame);

/* Adds a frame that is not a function's, and that also appears in Lua-only stacks. */
void walk_add_work(struct walk *walk, struct frame frame);

/* Adds a frame of the activation, or a FRAME_UNKNOWN in place of some. The first one settles the state. */
void walk_add_lua(struct walk *walk, const struct activation *activation, struct frame frame);

/* Frames of one activation that are added in a row. Start from zero. */
struct lua_run {
    bool has_begun;
    uint8_t build;
};

/* As walk_add_lua, but all after the first are only appended. Returns whether the walk wants more. */
static inline bool walk_add_in_run(struct walk *walk, const struct activation *activation,
                                   struct lua_run *run, struct frame frame)
{
    struct stack *stack = walk->stack;
    uint32_t count = stack->count;
    if (!run->has_begun || count == STACK_MAX_FRAMES) {
        walk_add_lua(walk, activation, frame);
        *run = (struct lua_run){true, (uint8_t)(activation->build - walk->walker->target->builds)};
        return !walk->finished;
    }
    stack->frames[count] = frame;
    stack->frame_builds[count] = run->build;
    stack->count = count + 1;
    return true;
}

/* A checkpoint to which the walk can backtrack. */
struct walk_mark {
    uint32_t count, dropped, thread_count;
    bool classified;
};

struct walk_mark walk_mark(const struct walk *walk);
void walk_go_back(struct walk *walk, struct walk_mark mark);

/* Puts the frames in order once the last one has been added. */
void walk_end(struct walk *walk);

/* What the VM says that it is doing. It cannot tell the interpreter from its builtins. */
enum vm_state declared_state(struct reader *reader, const struct activation *activation);
