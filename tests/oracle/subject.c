#include "tests/oracle/subject.h"

#include <pthread.h>
#include <signal.h>

#include "base/allocate.h"
#include "contract/record_module.h"
#include "inspect/encode/sample_writer.h"
#include "inspect/layout/learn.h"
#include "inspect/luajit/value.h"
#include "inspect/unwind/library.h"
#include "symbolize/interpreter/analysis.h"
#include "symbolize/trace/trace.h"
#include "tests/oracle/outside_view.h"

enum {
    BACKLOG_SIZE = 1 << 24,
    LARGEST_RING = 1 << 20,
    MAX_TRIES = 1000,
    RECORD_STEP = 0x7fff
};

static struct subject subject;
static struct subject_options options;
static struct interpreter_map map;
static struct walker walker;
static struct stack stack;
static const struct vm_description *description = &subject.vm; /* that the records are decoded with */
static struct sample_writer writer;
static struct ring_cursors cursors, backlog_cursors;
static struct ring backlog; /* what has left the ring, until it can be decoded */

static struct opcode_map opcodes;
static struct prototype *prototypes[PROTOTYPE_SLOTS];
static struct trace *traces[TRACE_SLOTS];
static uint64_t module_biases[MODULE_SLOTS];
static void *payload;

static int take_luajit(struct dl_phdr_info *info, size_t size, void *out)
{
    (void)size;
    struct lua_module *module = out;
    return find_lua_module(info, module) && module->kind == LUA_KIND_LUAJIT;
}

static void init_process(void)
{
    if (!dl_iterate_phdr(take_luajit, &subject.module))
        give_up("this program holds no LuaJIT");
    if (!describe_vm(&subject.module, &(struct describe_options){0}, &subject.vm))
        give_up(subject.vm.problem);
    if (options.without_code_offsets)
        subject.vm.layout.snapshot.code_offset = LAYOUT_ABSENT;
    if (!interpreter_analyse(&subject.vm, &map))
        give_up("the interpreter cannot be analysed");
    const char *problem = unwind_library_load(NULL);
    if (problem)
        give_up(problem);
    target_init_self(&subject.target);
    struct vm_build *build = &subject.target.builds[0];
    build->layout = &subject.vm.layout;
    build->map = &map;
    build->module_start = subject.module.image.start;
    build->module_end = subject.module.image.end;
    build->interpreter_start = subject.module.interpreter_start;
}

static void recover_from_fault(int number, siginfo_t *origin, void *context)
{
    (void)origin;
    if (!guarded_load_recover(&((ucontext_t *)context)->uc_mcontext))
        (void)signal(number, SIG_DFL);
}

/* As in the agent, reads are loads whose faults are caught. */
static void init_reader(struct reader *reader)
{
    struct sigaction action = {.sa_sigaction = recover_from_fault, .sa_flags = SA_SIGINFO};
    reader_init_self(reader, true);
    reader_self_load_directly(reader);
    if (options.mutation != MUTATION_TRUST_HEAP &&
        (sigaction(SIGSEGV, &action, NULL) || sigaction(SIGBUS, &action, NULL)))
        give_up("faults cannot be caught");
}

/* An emulator with no kernel cannot start the scratch VM's child. */
static void learn_from_own_vm(vm_address thread)
{
    const struct vm_layout *layout = &subject.vm.layout;
    vm_address global = read_ref(&walker.reader, layout, member(thread, layout->thread.global));
    learn_builtins(&subject.vm, &walker.reader, subject.module.interpreter_start, global);
    if (needs_snapshot_format(&subject.vm))
        learn_snapshot_format(&subject.vm, &walker.reader, global);
}

const struct subject *subject_init(struct subject_options chosen, vm_address thread)
{
    options = chosen;
    init_process();
    walker_init(&walker, &subject.target);
    init_reader(&walker.reader);
    if (!(subject.vm.evidence & VM_EVIDENCE_SCRATCH_VM))
        learn_from_own_vm(thread);
    pthread_attr_t attributes;
    void *start;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) || pthread_attr_getstack(&attributes, &start, &size))
        give_up("the thread's stack cannot be found");
    pthread_attr_destroy(&attributes);
    walker.stack_start = (vm_address)start;
    walker.stack_end = walker.stack_start + size;
    if (options.from_outside)
        description = outside_view_init(&walker);
    uint32_t ring_size = options.ring_size ? options.ring_size : LARGEST_RING;
    sample_writer_init(&writer, (struct ring){&cursors, allocate(ring_size, 1), ring_size}, &walker);
    backlog = (struct ring){&backlog_cursors, allocate(BACKLOG_SIZE, 1), BACKLOG_SIZE};
    payload = allocate(BACKLOG_SIZE, 1);
    opcode_map_init(&opcodes, description);
    return &subject;
}

const struct stack *subject_walk(const struct registers *registers)
{
    struct registers given = *registers;
    /* At the start of a handler, BASE and PC are in their usual registers. */
    if (options.mutation == MUTATION_TRUST_BASE &&
        given.value[REGISTER_PC] - subject.module.interpreter_start < subject.vm.layout.interpreter_size)
        given.value[REGISTER_PC] = subject.module.interpreter_start + subject.vm.layout.handlers[0];
    if (options.from_outside)
        outside_view_forget();
    walker_walk(&walker, &given, STACKS_MIXED, &stack);
    if (options.mutation == MUTATION_DROP_NATIVE && stack.count > 1 && stack.frames[1].kind == FRAME_NATIVE)
        stack.frames[1] = (struct frame){.kind = FRAME_MARKER, .position = MARKER_KERNEL};
    return &stack;
}

static void keep(uint32_t type, const void *record, uint32_t size)
{
    if (!ring_write(&backlog, type, record, size))
        give_up("the backlog is full");
}

/* A small ring takes the definitions over several tries, as it would over several samples. */
void subject_send(const struct step *step)
{
    keep(RECORD_STEP, step, sizeof *step);
    bool is_written = false;
    for (int tries = 0; !is_written; tries++) {
        if (tries == MAX_TRIES)
            give_up("the sample never fits the ring");
        is_written = sample_writer_write(&writer, &stack, &(struct sample_facts){0});
        for (struct record_header header; ring_read(&writer.ring, &header, payload) == RING_RECORD;)
            keep(header.type, payload, header.size);
    }
}

static stack_id push_lua(stack_id caller, const struct prototype *prototype, uint32_t position)
{
    int32_t line = position == POSITION_UNKNOWN ? LINE_UNKNOWN : (int32_t)prototype_line(prototype, position);
    return stack_push(caller,
                      lua_function_frame(prototype->chunk_name, (int32_t)prototype->shape.first_line, line));
}

static stack_id push_builtin(stack_id caller, uint32_t id)
{
    return stack_push(caller, (struct stack_frame){.kind = FUNCTION_BUILTIN, .function = id});
}

static void note_unknown(struct answer *answer, uint32_t reason)
{
    answer->is_unknown = true;
    answer->unknown_reason = (uint8_t)reason;
}

static stack_id push_trace(stack_id top, const struct sample_frame *frame, struct answer *answer)
{
    struct trace *trace = traces[frame->slot];
    struct trace_place place = frame->kind == FRAME_TRACE ? trace_place_at(trace, frame->position)
                                                          : trace_place_of_exit(trace, frame->position);
    answer->trace = trace_header(trace)->number;
    answer->trace_position = frame->position;
    answer->may_be_deeper = place.may_be_deeper;
    uint32_t innermost = options.mutation == MUTATION_DROP_INLINED ? place.count - 1 : 0;
    for (uint32_t i = place.count; i-- > innermost;) {
        const struct trace_frame *inlined = &place.frames[i];
        if (inlined->kind == FRAME_LUA)
            top = push_lua(top, inlined->prototype, inlined->position);
        else if (inlined->kind == FRAME_BUILTIN)
            top = push_builtin(top, inlined->position);
        else
            note_unknown(answer, inlined->position);
    }
    return top;
}

static stack_id push_frame(stack_id top, const struct sample_frame *frame, struct answer *answer)
{
    switch (frame->kind) {
    case FRAME_LUA:
        return push_lua(top, prototypes[frame->slot], frame->position);
    case FRAME_BUILTIN:
        return push_builtin(top, frame->position);
    case FRAME_C_FUNCTION:
        return stack_push(top,
                          (struct stack_frame){.kind = FUNCTION_C,
                                               .function = module_biases[frame->slot] + frame->position});
    case FRAME_TRACE:
    case FRAME_TRACE_EXIT:
        return push_trace(top, frame, answer);
    case FRAME_UNKNOWN:
        note_unknown(answer, frame->position);
        return top;
    default:
        return top;
    }
}

static stack_id mutate_leaf(stack_id top)
{
    struct stack_node leaf = *stack_top(top);
    if (options.mutation == MUTATION_DROP_LEAF)
        return leaf.caller;
    if (options.mutation != MUTATION_LINE_OFF || leaf.frame.kind != FUNCTION_LUA)
        return top;
    leaf.frame.line++;
    return stack_push(leaf.caller, leaf.frame);
}

static struct answer decode_sample(const struct record_sample *sample, size_t size)
{
    struct answer answer = {.state = sample->state};
    stack_id *top = &answer.stack;
    for (size_t i = (size - sizeof *sample) / sizeof *sample->frames; i-- > 0;) {
        const struct sample_frame *frame = &sample->frames[i];
        if (frame->kind == FRAME_MARKER && frame->position == MARKER_TRUNCATED)
            top = &answer.inner_end;
        *top = push_frame(*top, frame, &answer);
    }
    *top = mutate_leaf(*top);
    return answer;
}

static void take_definition(struct record_header header)
{
    if (header.type == RECORD_MODULE) {
        const struct record_module *record = payload;
        module_biases[record->slot] = record->bias;
    } else if (header.type == RECORD_PROTOTYPE) {
        const struct record_prototype *record = payload;
        prototype_release(prototypes[record->slot]);
        prototypes[record->slot] = prototype_decode(record, header.size, &description->layout, &opcodes);
        if (!prototypes[record->slot])
            give_up("a prototype's record is malformed");
    } else if (header.type == RECORD_BYTECODE) {
        const struct record_bytecode *record = payload;
        struct prototype *earlier = prototypes[record->slot];
        prototypes[record->slot] =
            prototype_patch(earlier, record, header.size, &description->layout, &opcodes);
        prototype_release(earlier);
        if (!prototypes[record->slot])
            give_up("a bytecode record is malformed");
    } else if (header.type == RECORD_TRACE) {
        const struct record_trace *record = payload;
        trace_free(traces[record->slot]);
        traces[record->slot] = trace_parse(description, record, header.size, prototypes);
        if (!traces[record->slot])
            give_up("a trace's record is malformed");
        if (options.analyses_whole_traces)
            trace_instructions(traces[record->slot], &(size_t){0});
        if (options.lists_traces)
            trace_list(traces[record->slot]);
    }
}

bool subject_receive(struct step *out)
{
    struct record_header header;
    while (ring_read(&backlog, &header, payload) == RING_RECORD) {
        if (header.type == RECORD_SAMPLE) {
            out->answer = decode_sample(payload, header.size);
            return true;
        }
        if (header.type == RECORD_STEP)
            memcpy(out, payload, sizeof *out);
        else
            take_definition(header);
    }
    return false;
}
