/* The interpreted run that the traces of the stepped run are compared with. */
#include <luajit.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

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
    const struct vm_layout *layout;
    lua_State *threads[MAX_THREADS];
    stack_id resumers[MAX_THREADS];
    uint32_t innermost;
} run;

static struct mark *find_mark(uint64_t number)
{
    uint64_t bucket = number * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    while (reference->marks[bucket % MARK_BUCKETS].number &&
           reference->marks[bucket % MARK_BUCKETS].number != number)
        bucket++;
    return &reference->marks[bucket % MARK_BUCKETS];
}

/* A number that is new in the frame was computed by the event before this one. */
static void note_new_numbers(lua_State *thread, lua_Debug *level)
{
    for (int slot = 1; lua_getlocal(thread, level, slot); slot++) {
        double value = lua_type(thread, -1) == LUA_TNUMBER ? lua_tonumber(thread, -1) : 0;
        lua_pop(thread, 1);
        uint64_t number;
        memcpy(&number, &value, sizeof number);
        struct mark *mark = find_mark(number);
        if ((number & 0xffffff) && !mark->number && reference->mark_count++ < MARK_BUCKETS / 2) {
            *mark = (struct mark){number, reference->event_count};
            reference->is_marked[reference->event_count] = true;
        }
    }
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

static void on_event(lua_State *thread, lua_Debug *level)
{
    if (level->event == LUA_HOOKCOUNT)
        note_new_numbers(thread, level);
    stack_id stack = truth_of_thread(run.layout, thread, resumer_of(thread));
    if (++reference->event_count == MAX_EVENTS)
        give_up("the scenario runs too many bytecodes");
    reference->stacks[reference->event_count] = stack;
}

void reference_run(const struct vm_layout *layout, lua_State *thread, int argument_count)
{
    reference = map_shared(sizeof *reference);
    pid_t child = fork();
    if (child == 0) {
        run.layout = layout;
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
