/* The interpreted run that the traces of the stepped run are compared with. */
#include <luajit.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hash.h"
#include "tests/oracle/truth.h"

enum {
    MAX_EVENTS = 1 << 22,
    MARK_BUCKETS = 1 << 21,
    MAX_THREADS = 64
};

struct mark {
    uint64_t number;
    uint32_t event;
};

static struct {
    double result;
    uint32_t event_count, mark_count;
    stack_id stacks[MAX_EVENTS];
    bool is_marked[MAX_EVENTS];
    struct mark marks[MARK_BUCKETS];
} * reference;

/* In the child: the running thread and its resumers. */
static struct {
    const struct vm_description *vm;
    uint32_t bytecode; /* the last one */
    bool is_call, is_return, awaits_mark;
    lua_State *threads[MAX_THREADS];
    stack_id resumers[MAX_THREADS];
    uint32_t innermost;
} run;

static struct mark *find_mark(uint64_t number)
{
    uint64_t bucket = number * GOLDEN_MULTIPLIER >> 32;
    while (reference->marks[bucket % MARK_BUCKETS].number &&
           reference->marks[bucket % MARK_BUCKETS].number != number)
        bucket++;
    return &reference->marks[bucket % MARK_BUCKETS];
}

/* The bits of the number in a slot of the hooked function, or 0. */
static uint64_t number_in_slot(lua_State *thread, lua_Debug *level, uint32_t slot)
{
    uint64_t number = 0;
    if (!lua_getlocal(thread, level, (int)slot + 1))
        return 0;
    double value = lua_type(thread, -1) == LUA_TNUMBER ? lua_tonumber(thread, -1) : 0;
    lua_pop(thread, 1);
    memcpy(&number, &value, sizeof number);
    return number;
}

static bool slot_holds_mark(lua_State *thread, lua_Debug *level, uint32_t slot)
{
    return find_mark(number_in_slot(thread, level, slot))->number != 0;
}

static void add_mark(uint64_t number)
{
    struct mark *mark = find_mark(number);
    if (!number || mark->number)
        return;
    if (reference->mark_count++ == MARK_BUCKETS / 2)
        give_up("the scenario has too many marks");
    *mark = (struct mark){number, reference->event_count};
    reference->is_marked[reference->event_count] = true;
}

static uint32_t current_bytecode(lua_State *thread)
{
    const struct vm_layout *layout = &run.vm->layout;
    vm_address c_frame, pc = 0;
    memcpy(&c_frame, (const uint8_t *)thread + layout->thread.c_frame, sizeof c_frame);
    memcpy(&pc, (const uint8_t *)(c_frame & ~(vm_address)3) + layout->c_frame.pc, layout->gc64 ? 8 : 4);
    return ((const uint32_t *)pc)[-1];
}

/* Takes the result of the last bytecode if that was arithmetic on a mark, and sees whether this one is. */
static void before_bytecode(lua_State *thread, lua_Debug *level)
{
    if (run.awaits_mark)
        add_mark(number_in_slot(thread, level, run.bytecode >> 8 & 0xff));
    run.bytecode = current_bytecode(thread);
    const char *name = run.vm->opcode_names[(run.bytecode & 0xff) % VM_MAX_OPCODES];
    run.is_call = strcmp(name, "CALL") == 0 || strcmp(name, "CALLM") == 0;
    run.is_return = strncmp(name, "RET", 3) == 0;
    char operation[4] = {0};
    memcpy(operation, name, 3);
    run.awaits_mark =
        strlen(name) == 5 && strstr("ADD SUB MUL DIV", operation) &&
        (slot_holds_mark(thread, level, run.bytecode >> 24) ||
         (strcmp(name + 3, "VV") == 0 && slot_holds_mark(thread, level, run.bytecode >> 16 & 0xff)));
}

static stack_id resumer_of(lua_State *thread)
{
    uint32_t index = 0;
    while (index <= run.innermost && run.threads[index] != thread)
        index++;
    if (index == MAX_THREADS)
        give_up("coroutines nest too deep");
    if (index > run.innermost) {
        run.threads[index] = thread;
        run.resumers[index] = reference->stacks[reference->event_count];
    }
    run.innermost = index;
    return run.resumers[index];
}

static void add_event(stack_id stack)
{
    if (++reference->event_count == MAX_EVENTS)
        give_up("the scenario runs too many bytecodes");
    reference->stacks[reference->event_count] = stack;
}

static void on_event(lua_State *thread, lua_Debug *level)
{
    stack_id stack = truth_of_thread(&run.vm->layout, thread, resumer_of(thread));
    struct stack_frame top = stack_top(stack)->frame;
    if (level->event == LUA_HOOKCOUNT)
        before_bytecode(thread, level);
    else
        run.awaits_mark = run.is_call && top.kind == FUNCTION_BUILTIN &&
                          strcmp(run.vm->builtin_names[top.function], "math.sqrt") == 0 &&
                          slot_holds_mark(thread, level, 0);
    /* Between two metamethods of one concatenation, its function runs again. */
    if (level->event != LUA_HOOKCOUNT && run.is_return)
        add_event(stack_top(stack)->caller);
    run.is_return &= level->event == LUA_HOOKCOUNT;
    add_event(stack);
}

void reference_run(const struct vm_description *vm, lua_State *thread, int argument_count)
{
    reference = map_shared(sizeof *reference);
    pid_t child = fork();
    if (child == 0) {
        run.vm = vm;
        double first = lua_tonumber(thread, -argument_count);
        uint64_t number;
        memcpy(&number, &first, sizeof number);
        add_mark(number);
        run.threads[0] = thread;
        luaJIT_setmode(thread, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_FLUSH);
        luaJIT_setmode(thread, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF);
        lua_sethook(thread, on_event, LUA_MASKCALL | LUA_MASKCOUNT, 1);
        if (lua_pcall(thread, argument_count, 1, 0) != 0)
            give_up(lua_tostring(thread, -1));
        reference->result = lua_tonumber(thread, -1);
        _exit(0);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
        give_up("the reference run failed");
}

double reference_result(void)
{
    return reference->result;
}

stack_id reference_stack(uint32_t event)
{
    return reference ? reference->stacks[event] : 0;
}

uint32_t reference_event_marked_by(uint64_t number)
{
    return reference ? find_mark(number)->event : 0;
}

uint32_t reference_next_mark(uint32_t event)
{
    while (reference && event < reference->event_count)
        if (reference->is_marked[++event])
            break;
    return event;
}

uint32_t reference_previous_mark(uint32_t event)
{
    while (event > 1)
        if (reference->is_marked[--event])
            break;
    return event;
}
