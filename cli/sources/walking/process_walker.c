#include "cli/sources/walking/process_walker.h"

#include <errno.h>

#include "base/clock.h"
#include "cli/support/key_table.h"
#include "inspect/elf/headers.h"

#define LONGEST_REFRESH_PAUSE (250 * MILLISECOND)
enum {
    MARKED_BYTES = 1024, /* they hold the program headers and the build id */
    MOST_PAGES = 4096,
    MOST_CONSTANT_PAGES = 256,
    MOST_CHECKED_MODULES = 16
};

static const uint8_t *map_page(struct reader *reader, vm_address page)
{
    struct process_walker *walker = reader->context;
    struct reader *changing = &walker->process.memory.reader, *constants = &walker->constants.reader;
    const uint8_t *bytes = NULL;
    for (size_t i = 0; i < walker->constant_ranges.count && !bytes; i++)
        if (page >= walker->constant_ranges.items[i].start && page < walker->constant_ranges.items[i].end)
            bytes = constants->map_page(constants, page);
    return bytes ? bytes : changing->map_page(changing, page);
}

static void add_constant_ranges(struct process_walker *walker, const struct loaded_module *module)
{
    struct reader *reader = &walker->process.memory.reader;
    struct program_headers headers;
    Elf64_Phdr segment;
    bool has_headers = elf_find_program_headers(reader, module->start, &headers);
    for (size_t i = 0; has_headers && elf_program_header(reader, headers, i, &segment); i++)
        if (segment.p_type == PT_LOAD && !(segment.p_flags & PF_W))
            *ARRAY_PUSH(walker->constant_ranges) = (struct address_range){
                module->bias + segment.p_vaddr, module->bias + segment.p_vaddr + segment.p_filesz};
}

void process_walker_init(struct process_walker *walker, pid_t pid, struct build_catalog *catalog)
{
    *walker = (struct process_walker){.catalog = catalog};
    process_target_init(&walker->process, pid);
    walker->encoder = stack_encoder_create(&walker->process.remote.target);
    walker->encoder->walker.reader = (struct reader){.map_page = map_page, .context = walker, .round = 1};
    process_memory_init(&walker->constants, pid);
    walker->constants.page_limit = MOST_CONSTANT_PAGES;
}

void process_walker_deinit(struct process_walker *walker)
{
    stack_encoder_destroy(walker->encoder);
    process_target_deinit(&walker->process);
    process_memory_deinit(&walker->constants);
    free(walker->constant_ranges.items);
    free(walker->module_marks.items);
}

static uint64_t mark_of(struct process_walker *walker, size_t module)
{
    uint8_t bytes[MARKED_BYTES];
    vm_address start = walker->process.remote.modules.items[module].loaded.start;
    return key_of_bytes(bytes, process_memory_read(&walker->process.memory, start, bytes, sizeof bytes), 0);
}

bool process_walker_refresh(struct process_walker *walker)
{
    struct remote_target *remote = &walker->process.remote;
    walker->process.memory.page_limit = 0;
    bool is_listed = process_target_refresh(&walker->process);
    int error = errno;
    remote_target_find_builds(remote, walker->catalog);
    process_memory_forget(&walker->constants);
    walker->constant_ranges.count = 0;
    for (walker->module_marks.count = 0; walker->module_marks.count < remote->modules.count;) {
        add_constant_ranges(walker, &remote->modules.items[walker->module_marks.count].loaded);
        uint64_t mark = mark_of(walker, walker->module_marks.count);
        *ARRAY_PUSH(walker->module_marks) = mark;
    }
    /* Finding Lua copies whole libraries, which need not be kept. */
    process_memory_deinit(&walker->process.memory);
    process_memory_init(&walker->process.memory, walker->process.memory.pid);
    walker->process.memory.page_limit = MOST_PAGES;
    errno = error;
    return is_listed;
}

bool process_walker_has_lua(const struct process_walker *walker)
{
    for (size_t i = 0; i < walker->process.remote.modules.count; i++)
        if (walker->process.remote.modules.items[i].build)
            return true;
    return false;
}

void process_walker_begin(struct process_walker *walker, const page_list *pages)
{
    struct process_memory *memory = &walker->process.memory;
    process_memory_forget(memory);
    memory->error = 0;
    process_memory_prefetch(memory, pages->items, pages->count);
}

bool process_walker_walk(struct process_walker *walker, const struct registers *registers,
                         enum stack_mode mode, struct zone_roots zones, const page_list *pages)
{
    struct process_memory *memory = &walker->process.memory;
    process_walker_begin(walker, pages);
    walker_walk(&walker->encoder->walker, registers, mode, &walker->encoder->stack);
    if (memory->error == EPERM || memory->error == ESRCH)
        return false;
    stack_encoder_encode(walker->encoder, zones);
    return true;
}

void process_walker_stand_in(struct process_walker *walker, struct frame frame)
{
    struct stack *stack = &walker->encoder->stack;
    memset(stack, 0, offsetof(struct stack, frames));
    stack->state = VM_STATE_HOST;
    stack->frames[stack->count++] = frame;
    stack_encoder_encode(walker->encoder, (struct zone_roots){0});
}

enum module_doubt {
    MODULES_FIT,
    CODE_IN_NO_MODULE, /* perhaps in a new one */
    MODULE_REPLACED
};

static enum module_doubt check_modules(struct process_walker *walker)
{
    const struct remote_target *remote = &walker->process.remote;
    const struct stack *stack = &walker->encoder->stack;
    size_t checked[MOST_CHECKED_MODULES];
    size_t checked_count = 0;
    enum module_doubt doubt = MODULES_FIT;
    for (uint32_t i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        if (frame->kind == FRAME_UNKNOWN && frame->position == UNKNOWN_NO_UNWIND_INFO)
            doubt = CODE_IN_NO_MODULE;
        if (frame->kind != FRAME_NATIVE && frame->kind != FRAME_C_FUNCTION)
            continue;
        size_t module = remote_target_module_at(remote, frame->address);
        size_t at = 0;
        while (at < checked_count && checked[at] != module)
            at++;
        if (module == remote->modules.count) {
            doubt = CODE_IN_NO_MODULE;
        } else if (at == checked_count && at < MOST_CHECKED_MODULES) {
            checked[checked_count++] = module;
            if (mark_of(walker, module) != walker->module_marks.items[module])
                return MODULE_REPLACED;
        }
    }
    return doubt;
}

/* Some code is never in a module, so back off after refreshes that find nothing. */
bool process_walker_confirm(struct process_walker *walker, page_list *pages)
{
    struct target *target = &walker->process.remote.target;
    pages->count = 0;
    process_memory_used_pages(&walker->process.memory, pages);
    walker->learnt = remote_target_learn(&walker->process.remote, &walker->encoder->stack);
    if (walker->learnt) {
        stack_encoder_discard(walker->encoder);
        return false;
    }
    enum module_doubt doubt = check_modules(walker);
    uint64_t now = monotonic_now();
    if (doubt == MODULES_FIT || (doubt == CODE_IN_NO_MODULE && now < walker->next_refresh))
        return true;
    uint32_t generation = target->module_generation;
    target->module_generation += doubt == MODULE_REPLACED;
    process_walker_refresh(walker);
    bool is_unchanged = generation == target->module_generation;
    uint64_t pause = is_unchanged ? 2 * walker->refresh_pause + MILLISECOND : 0;
    walker->refresh_pause = pause < LONGEST_REFRESH_PAUSE ? pause : LONGEST_REFRESH_PAUSE;
    walker->next_refresh = now + walker->refresh_pause;
    if (!is_unchanged)
        stack_encoder_discard(walker->encoder);
    return is_unchanged;
}
