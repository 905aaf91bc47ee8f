/* describe_process PID COROUTINE: describes from outside the LuaJIT that has a coroutine at that address. */
#include "inspect/luajit/object.h"
#include "symbolize/process/process_target.h"
#include "tests/layout/print_description.h"

int main(int count, char **arguments)
{
    static struct process_target process;
    static struct build_catalog catalog;
    if (count != 3)
        return 2;
    process_target_init(&process, (pid_t)strtol(arguments[1], NULL, 10));
    process_target_refresh(&process);
    remote_target_find_builds(&process.remote, &catalog);
    const struct vm_build *build = &process.remote.target.builds[0];
    if (!build->interpreter_start)
        return 1;
    static struct stack stack;
    stack.build = build;
    stack.global = thread_global(&process.memory.reader, build->layout, strtoull(arguments[2], NULL, 16));
    const struct known_build *known = remote_target_learn(&process.remote, &stack);
    if (known)
        print_description(&known->description);
    return !known;
}
