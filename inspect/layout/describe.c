#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include "inspect/layout/interpreter.h"
#include "inspect/layout/layout_file.h"
#include "inspect/layout/layout_members.h"
#include "inspect/layout/learn.h"

__attribute__((format(printf, 3, 4))) static void append(char *text, size_t capacity, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + used, capacity - used, format, arguments);
    va_end(arguments);
}

#define APPEND(array, ...) append(array, sizeof(array), __VA_ARGS__)

static const char *separator(const struct vm_description *description)
{
    return description->problem[0] ? "; " : "";
}

static bool accept_version(const uint8_t *found, struct span segment, void *context)
{
    enum {
        MAX_LENGTH = 30
    };
    size_t length = 0;
    while (length < MAX_LENGTH && found + length < segment.end && found[length] >= ' ' &&
           found[length] <= '~')
        length++;
    if (found + length == segment.end || found[length] != '\0' || memchr(found + 8, ' ', length - 8))
        return false;
    memcpy(context, found, length + 1);
    return true;
}

static void read_version(const struct lua_module *module, struct vm_description *out)
{
    struct image_query query = {"LuaJIT 2.", strlen("LuaJIT 2."), accept_version, out->version};
    if (!image_search(module, &query))
        APPEND(out->version, "LuaJIT");
}

static void describe_other_lua(const struct lua_module *module, struct vm_description *out)
{
    if (elf_image_symbol(&module->image, "luaJIT_setmode")) {
        read_version(module, out);
        APPEND(out->problem,
               "the interpreter of this %s was not recognized, so stacks hold native frames only: "
               "link it with --eh-frame-hdr, or report the build",
               out->version);
        return;
    }
    /* Identify the release by the API functions that each one added. */
    const char *release = elf_image_symbol(&module->image, "lua_newuserdatauv") ? "5.4 or later"
                          : elf_image_symbol(&module->image, "lua_rotate")      ? "5.3"
                          : elf_image_symbol(&module->image, "lua_absindex")    ? "5.2"
                                                                                : "5.1";
    APPEND(out->version, "Lua %s", release);
    APPEND(out->problem,
           "this program runs %s, not LuaJIT, so stacks hold native frames only: "
           "run it with LuaJIT 2.1 to see Lua functions",
           out->version);
}

static void complete_version(const struct survey *survey)
{
    struct vm_description *out = survey->description;
    APPEND(out->version, "%s, %s%s%s",
           survey->is_openresty   ? " (OpenResty)"
           : survey->is_tarantool ? " (Tarantool)"
                                  : "",
           out->layout.gc64 ? "GC64" : "no GC64", out->layout.has_jit ? "" : ", no JIT",
           out->layout.has_ffi ? "" : ", no FFI");
}

static void survey_init(struct survey *survey, const struct lua_module *module, struct vm_description *out)
{
    *survey = (struct survey){.module = module, .description = out};
    memset(&survey->landmarks, 0xff, sizeof survey->landmarks);
    for (const struct layout_member *member = layout_members; member->name; member++)
        *member_in(&out->layout, member) = LAYOUT_ABSENT;
    out->layout.gc64 = out->layout.has_jit = out->layout.has_ffi = 0;
    out->layout.fingerprint = module->fingerprint;
    out->layout.interpreter_size = module->interpreter_size;
    elf_image_copy(&module->image, module->interpreter_start, out->interpreter_code,
                   module->interpreter_size);
}

/* What this build could offer at best. */
static uint32_t possible_features(const struct survey *survey)
{
    if (!survey->description->layout.has_jit)
        return VM_FEATURES_ALL & ~(uint32_t)VM_FEATURES_OF_JIT;
    return survey->has_profiler ? VM_FEATURES_ALL : VM_FEATURES_ALL & ~(uint32_t)VM_FEATURE_PRECISE;
}

static void decide_features(struct survey *survey)
{
    struct vm_layout *layout = &survey->description->layout;
    for (const struct layout_member *member = layout_members; member->name; member++)
        if (member_value(layout, member) == LAYOUT_ABSENT)
            survey_doubt(survey, member->needed_by, member->name);
    layout->features = possible_features(survey);
    for (unsigned bit = 0; bit < VM_FEATURE_COUNT; bit++)
        if (survey->doubts[bit])
            layout->features &= ~(1U << bit);
    if (!(layout->features & VM_FEATURE_TRACES))
        layout->features &= ~(uint32_t)VM_FEATURES_OF_JIT;
    if (!(layout->features & VM_FEATURE_LUA_STACKS))
        layout->features = 0;
}

static void explain_missing_features(const struct survey *survey, bool will_learn)
{
    struct vm_description *out = survey->description;
    uint32_t missing = possible_features(survey) & ~out->layout.features;
    if (will_learn && needs_snapshot_format(out))
        missing &= ~(uint32_t)VM_FEATURE_SNAPSHOTS;
    if (missing & VM_FEATURE_LUA_STACKS)
        missing = VM_FEATURE_LUA_STACKS;
    if (!missing)
        return;
    for (unsigned bit = 0; bit < VM_FEATURE_COUNT; bit++)
        if ((missing >> bit & 1) && survey->doubts[bit])
            APPEND(out->problem, "%sno %s (%s could not be verified)", separator(out), vm_feature_name(bit),
                   survey->doubts[bit]);
    APPEND(out->problem,
           " in LuaJIT build %016" PRIx64 ": run ljprof-layout on its source, and pass --layout",
           out->layout.fingerprint);
}

/* The first member to which the file gives another value than `layout` has, or NULL. */
static const struct layout_member *find_conflict(const struct vm_layout *given,
                                                 const struct vm_layout *layout)
{
    for (const struct layout_member *member = layout_members; member->name; member++)
        if (member_value(given, member) != LAYOUT_NOT_GIVEN &&
            member_value(layout, member) != LAYOUT_ABSENT &&
            member_value(given, member) != member_value(layout, member))
            return member;
    return NULL;
}

static bool file_agrees(struct vm_description *out, const struct vm_description *given, const char *path)
{
    const struct layout_member *member = find_conflict(&given->layout, &out->layout);
    if (member)
        APPEND(out->problem,
               "layout file %s is for another build and was overruled (%s is %d there, but %d here): make it "
               "again from this build's source and flags",
               path, member->name, member_value(&given->layout, member), member_value(&out->layout, member));
    return !member;
}

/* Reads what can be taken directly from the binary. `given` is NULL, or a layout file's content. */
static bool read_binary(struct survey *survey, const struct vm_description *given)
{
    struct vm_description *out = survey->description;
    read_interpreter_operands(survey);
    if (!read_opcode_names(survey) && given && given->opcode_names[0][0])
        out->layout.opcode.first_header = given->layout.opcode.first_header;
    if (out->layout.opcode.first_header <= 0 ||
        out->layout.opcode.first_header > VM_MAX_OPCODES - VM_HEADER_OPCODES)
        return false;
    if (!read_handlers(survey))
        return false;
    read_builtins(survey);
    if (out->layout.has_jit)
        read_ir_opcodes(survey);
    return true;
}

static void describe_luajit(struct survey *survey, const struct describe_options *options,
                            const struct vm_description *given)
{
    struct vm_description *out = survey->description;
    read_version(survey->module, out);
    if (!read_binary(survey, given)) {
        APPEND(out->problem,
               "%s%s (build %016" PRIx64
               ") lacks the bytecode of LuaJIT 2.1, so stacks hold native frames only: "
               "run the program with LuaJIT 2.1, or for a fork of 2.1 pass --layout",
               separator(out), out->version, out->layout.fingerprint);
        return;
    }
    complete_version(survey);
    if (given && !file_agrees(out, given, options->layout_file))
        given = NULL;
    apply_known_offsets(survey);
    if (out->layout.has_jit) {
        name_trace_errors(out);
        apply_known_jit_offsets(survey);
    }
    if (given) {
        layout_file_apply(given, out);
        survey_trust(survey, (given->ir_opcode_names[0][0] ? VM_FEATURE_SNAPSHOTS : 0U) |
                                 (given->builtin_names[2][0] ? VM_FEATURE_BUILTIN_NAMES : 0U));
    }
    if (!options->without_child)
        calibrate(survey);
    if (given)
        file_agrees(out, given, options->layout_file);
    decide_features(survey);
    explain_missing_features(survey, options->will_learn);
}

/* A description is too large for the stack of some threads. */
static void describe_with_file(struct survey *survey, const struct describe_options *options)
{
    struct vm_description *out = survey->description;
    struct vm_description *given =
        mmap(NULL, sizeof *given, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool is_read = given != MAP_FAILED &&
                   layout_file_read(options->layout_file, given, out->problem, sizeof out->problem);
    describe_luajit(survey, options, is_read ? given : NULL);
    if (given != MAP_FAILED)
        munmap(given, sizeof *given);
}

bool describe_vm(const struct lua_module *module, const struct describe_options *options,
                 struct vm_description *out)
{
    int saved_errno = errno;
    struct survey survey;
    memset(out, 0, sizeof *out);
    survey_init(&survey, module, out);
    if (module->kind != LUA_KIND_LUAJIT)
        describe_other_lua(module, out);
    else if (options->layout_file && *options->layout_file)
        describe_with_file(&survey, options);
    else
        describe_luajit(&survey, options, NULL);
    errno = saved_errno;
    return out->layout.features & VM_FEATURE_LUA_STACKS;
}
