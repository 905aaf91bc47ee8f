#include "tests/oracle/outside_view.h"

#include <unistd.h>

#include "symbolize/process/process_target.h"
#include "tests/oracle/step.h"

enum {
    MOST_COPIES = 8192
};

static struct process_target process;
static struct build_catalog catalog;
static uint8_t (*copies)[READER_PAGE_SIZE];
static size_t copy_count;

/* process_memory's own reader calls malloc, which the stepper may have interrupted. */
static const uint8_t *copy_page(struct reader *reader, vm_address page)
{
    (void)reader;
    if (copy_count == MOST_COPIES)
        give_up("a walk reads too many pages");
    size_t size = process_memory_read(&process.memory, page, copies[copy_count], READER_PAGE_SIZE);
    return size == READER_PAGE_SIZE ? copies[copy_count++] : NULL;
}

void outside_view_forget(void)
{
    copy_count = 0;
}

const struct vm_description *outside_view_init(struct walker *walker)
{
    static struct stack stack;
    copies = allocate(MOST_COPIES, sizeof *copies);
    process_target_init(&process, getpid());
    if (!process_target_refresh(&process))
        give_up("the modules cannot be listed");
    remote_target_find_builds(&process.remote, &catalog);
    if (!process.remote.target.builds[0].layout)
        give_up("no LuaJIT can be found from outside");
    walker_init(walker, &process.remote.target);
    walker->reader = (struct reader){.map_page = copy_page};
    walker->stack_start = walker->stack_end = 0;

    ucontext_t context;
    struct registers registers;
    getcontext(&context);
    registers_from_context(&context.uc_mcontext, &registers);
    walker_walk(walker, &registers, STACKS_MIXED, &stack);
    remote_target_learn(&process.remote, &stack);
    return &catalog.builds.items[0]->description;
}
