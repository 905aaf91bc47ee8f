/* Checks strings, closures and prototypes. */
#include "inspect/layout/scratch.h"

/* The two functions differ in every count, so each field of a prototype can be found by its value. */
static const char first_script[] = "local outer_a, outer_b = 1, 2\n"
                                   "function first(inner_a, b, inner_z)\n"
                                   "  return inner_a + 0.123456789, outer_a, outer_b, 'one'\n"
                                   "end\n";
static const char second_script[] =
    "local outer_a, outer_b, outer_c, outer_d, outer_e = 1, 2, 3, 4, 5\n\n\n\n\n\n"
    "function second(inner_a, b, c, inner_z)\n\n\n\n\n\n\n\n"
    "  return inner_a + 0.123456789, b + 1.5, c + 2.5, outer_a, outer_b, outer_c,\n"
    "         outer_d, outer_e, 'one', 'two', function() end\n"
    "end\n";

/* In a stripped dump, counted from 1 as string.byte does. */
enum {
    DUMPED_FLAGS = 7,
    DUMPED_PARAMETERS,
    DUMPED_FRAME_SIZE,
    DUMPED_UPVALUES,
    DUMPED_OBJECTS,
    DUMPED_NUMBERS,
    DUMPED_INSTRUCTIONS,
    SPECIMEN_SIZE = 512,
};

struct specimen {
    const char *name;
    vm_address closure, prototype;
};

static void check_strings(struct scratch *scratch)
{
    static const char *const texts[] = {"a short text", "a text that is somewhat longer"};
    struct vm_layout *layout = scratch->layout;
    vm_address strings[2];
    for (size_t i = 0; i < 2; i++)
        strings[i] = scratch_object(scratch, "'%s'", texts[i]);
    vm_address text = (uintptr_t)scratch->api.lua_tolstring(scratch->main_thread, 1, NULL);
    if (!confirm(scratch, &layout->string.size, text - strings[1] < MAX_OBJECT_SIZE))
        return;
    layout->string.size = (int32_t)(text - strings[1]);
    settle_within(scratch, &layout->string.length, 4, layout->string.size, SEEN(strings[0], strlen(texts[0])),
                  SEEN(strings[1], strlen(texts[1])));
}

static int do_nothing(lua_State *thread)
{
    (void)thread;
    return 0;
}

static void check_c_closures(struct scratch *scratch)
{
    struct vm_layout *layout = scratch->layout;
    vm_address globals = scratch_object(scratch, "_G");
    scratch->api.lua_pushcclosure(scratch->main_thread, do_nothing, 1);
    vm_address with_upvalue = (uintptr_t)scratch->api.lua_topointer(scratch->main_thread, 1);
    scratch_define(scratch, "plain", do_nothing);
    vm_address plain = scratch_object(scratch, "plain");
    settle_within(scratch, &layout->function.builtin_id, 1, layout->function.bytecode, SEEN(plain, 1),
                  SEEN(scratch_object(scratch, "assert"), 2));
    settle(scratch, &layout->function.c_function, 8, SEEN(plain, (uintptr_t)do_nothing),
           SEEN(with_upvalue, (uintptr_t)do_nothing));
    confirm(scratch, &layout->function.c_upvalues,
            peek_value(scratch, with_upvalue, layout->function.c_upvalues) == globals);
}

vm_address scratch_bytecode(struct scratch *scratch, const char *name)
{
    return peek_reference(scratch, scratch_object(scratch, "%s", name), scratch->layout->function.bytecode);
}

static bool find_specimen(struct scratch *scratch, const char *name, struct specimen *out)
{
    const struct vm_layout *layout = scratch->layout;
    vm_address bytecode = scratch_bytecode(scratch, name);
    *out = (struct specimen){name, scratch_object(scratch, "%s", name),
                             bytecode - (vm_address)layout->prototype.size};
    return confirm(scratch, &layout->opcode.first_header,
                   peek(bytecode, 0, 1) == (uint64_t)layout->opcode.first_header) &&
           confirm(scratch, &layout->prototype.size,
                   peek(out->prototype, layout->object.type, 1) == OBJECT_PROTOTYPE);
}

static uint64_t dumped(struct scratch *scratch, const struct specimen *specimen, int position)
{
    /* The prototypes of nested functions come first, each after its size. */
    uint64_t skipped =
        strcmp(specimen->name, "second") == 0
            ? 1 + scratch_number(scratch, "string.dump(second, true):byte(%d)", DUMPED_FLAGS - 1)
            : 0;
    return scratch_number(scratch, "string.dump(%s, true):byte(%d)", specimen->name, position + (int)skipped);
}

static vm_address find_inside(const struct specimen *specimen, const void *bytes, size_t size)
{
    return (uintptr_t)memmem((const void *)specimen->prototype, SPECIMEN_SIZE, bytes, size);
}

/* What a prototype's header must hold. */
struct prototype_facts {
    uint64_t parameter_count, frame_size, upvalue_count, object_count, number_count, bytecode_count;
    uint64_t constants, upvalue_refs, line_info, upvalue_info, variable_info, total_size;
    uint64_t chunk_name, first_line, line_count;
};

static struct prototype_facts learn_facts(struct scratch *scratch, const struct specimen *specimen)
{
    /* A number with no zero byte. A round one could match by chance, where an address follows zeros. */
    static const double first_number = 0.123456789;
    enum {
        AFTER_LAST_NAME = 3 /* its two bounds, and the end mark */
    };
    struct prototype_facts facts = {
        .parameter_count = dumped(scratch, specimen, DUMPED_PARAMETERS),
        .frame_size = dumped(scratch, specimen, DUMPED_FRAME_SIZE),
        .upvalue_count = dumped(scratch, specimen, DUMPED_UPVALUES),
        .object_count = dumped(scratch, specimen, DUMPED_OBJECTS),
        .number_count = dumped(scratch, specimen, DUMPED_NUMBERS),
        .bytecode_count = dumped(scratch, specimen, DUMPED_INSTRUCTIONS) + 1,
        .constants = find_inside(specimen, &first_number, sizeof first_number),
        .upvalue_info = find_inside(specimen, "outer_a", sizeof "outer_a"),
        .variable_info = find_inside(specimen, "inner_a", sizeof "inner_a"),
        .total_size = find_inside(specimen, "inner_z", sizeof "inner_z") + sizeof "inner_z" +
                      AFTER_LAST_NAME - specimen->prototype,
        .chunk_name = scratch_object(scratch, "'=%s'", specimen->name),
        .first_line = scratch_number(scratch, "debug.getinfo(%s).linedefined", specimen->name),
    };
    facts.line_count =
        scratch_number(scratch, "debug.getinfo(%s).lastlinedefined", specimen->name) - facts.first_line;
    facts.upvalue_refs = facts.constants + sizeof(double) * facts.number_count;
    facts.line_info = facts.upvalue_info - (facts.bytecode_count - 1);
    return facts;
}

static void check_prototypes(struct scratch *scratch, const struct specimen *first,
                             const struct specimen *second)
{
    enum {
        HAS_CHILD = 1
    };
    struct vm_layout *layout = scratch->layout;
    struct prototype_facts of_first = learn_facts(scratch, first);
    struct prototype_facts of_second = learn_facts(scratch, second);
    int32_t reference = reference_size(layout);
#define SETTLE(member, width)                                                                                \
    settle_within(scratch, &layout->prototype.member, width, layout->prototype.size,                         \
                  SEEN(first->prototype, of_first.member), SEEN(second->prototype, of_second.member))
    SETTLE(parameter_count, 1);
    SETTLE(frame_size, 1);
    SETTLE(upvalue_count, 1);
    SETTLE(object_count, 4);
    SETTLE(number_count, 4);
    SETTLE(bytecode_count, 4);
    SETTLE(total_size, 4);
    SETTLE(first_line, 4);
    SETTLE(line_count, 4);
    SETTLE(constants, reference);
    SETTLE(upvalue_refs, reference);
    SETTLE(line_info, reference);
    SETTLE(upvalue_info, reference);
    SETTLE(variable_info, reference);
    SETTLE(chunk_name, reference);
#undef SETTLE
    confirm(scratch, &layout->prototype.flags,
            !(peek(first->prototype, layout->prototype.flags, 1) & HAS_CHILD) &&
                (peek(second->prototype, layout->prototype.flags, 1) & HAS_CHILD));
    settle_within(scratch, &layout->function.upvalue_count, 1, layout->function.bytecode,
                  SEEN(first->closure, of_first.upvalue_count),
                  SEEN(second->closure, of_second.upvalue_count));
}

void calibrate_functions(struct scratch *scratch)
{
    struct specimen first;
    struct specimen second;
    scratch_run(scratch, "=first", first_script);
    scratch_run(scratch, "=second", second_script);
    check_strings(scratch);
    check_c_closures(scratch);
    if (find_specimen(scratch, "first", &first) && find_specimen(scratch, "second", &second))
        check_prototypes(scratch, &first, &second);
}
