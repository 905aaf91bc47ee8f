#include "cli/sources/wall/blocked_stack.h"
#include "symbolize/process/process_access.h"

#include <errno.h>

struct blocked_stacks *blocked_stacks_create(struct decoder *decoder, struct build_catalog *builds, pid_t pid)
{
    struct blocked_stacks *stacks = allocate(1, sizeof *stacks);
    process_walker_init(&stacks->walker, pid, builds);
    stacks->decoder = decoder;
    stacks->stream = decoder_stream_open(decoder, process_access(pid));
    return stacks;
}

void blocked_stacks_destroy(struct blocked_stacks *stacks)
{
    decoder_stream_close(stacks->stream);
    process_walker_deinit(&stacks->walker);
    free(stacks);
}

static enum blocked_walk walk_from(struct process_walker *walker, const struct thread_position *position,
                                   enum stack_mode mode, struct zone_roots zones, page_list *pages)
{
    struct registers registers = {0};
    register_set(&registers, REGISTER_PC, position->pc);
    register_set(&registers, REGISTER_SP, position->sp);
    if (!walker->process.remote.modules.count && !process_walker_refresh(walker))
        return errno == EPERM || errno == EACCES ? WALK_DENIED : WALK_FAILED;
    for (int try = 0; try < 3; try++) {
        if (!process_walker_has_lua(walker))
            return walker->process.remote.modules.count ? WALK_NO_LUA : WALK_FAILED;
        if (!process_walker_walk(walker, &registers, mode, zones, pages))
            return walker->process.memory.error == EPERM ? WALK_DENIED : WALK_FAILED;
        if (process_walker_confirm(walker, pages))
            return WALK_DONE;
    }
    return WALK_FAILED;
}

static void tell_of_builds(struct blocked_stacks *stacks, size_t first)
{
    const struct build_catalog *catalog = stacks->walker.catalog;
    for (size_t i = first; i < catalog->builds.count; i++)
        decoder_add_vm_build(stacks->decoder, catalog->builds.items[i]->index,
                             &catalog->builds.items[i]->description);
}

bool blocked_stacks_refresh(struct blocked_stacks *stacks)
{
    size_t known = stacks->walker.catalog->builds.count;
    bool is_listed = process_walker_refresh(&stacks->walker);
    int error = errno;
    tell_of_builds(stacks, known);
    errno = error;
    return is_listed;
}

enum blocked_walk blocked_stacks_walk(struct blocked_stacks *stacks, const struct thread_position *position,
                                      enum stack_mode mode, struct zone_roots zones, page_list *pages)
{
    size_t known = stacks->walker.catalog->builds.count;
    enum blocked_walk walk =
        position ? walk_from(&stacks->walker, position, mode, zones, pages) : WALK_DENIED;
    tell_of_builds(stacks, known);
    const struct known_build *learnt = stacks->walker.learnt;
    if (learnt)
        decoder_add_vm_build(stacks->decoder, learnt->index, &learnt->description);
    stacks->walker.learnt = NULL;
    if (walk == WALK_DENIED)
        process_walker_stand_in(&stacks->walker,
                                (struct frame){.kind = FRAME_UNKNOWN, .position = UNKNOWN_ACCESS_DENIED});
    return walk;
}

void blocked_stacks_discard(struct blocked_stacks *stacks)
{
    stack_encoder_discard(stacks->walker.encoder);
}

bool blocked_stacks_keep(struct blocked_stacks *stacks, capture_id process, capture_id thread,
                         const struct sample_facts *facts, struct decoded_sample *out)
{
    return stack_encoder_decode(stacks->walker.encoder, stacks->stream, process, thread, facts, out);
}
