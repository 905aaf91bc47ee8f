/* What each processor's test of the analysis shares. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "inspect/layout/discover.h"
#include "symbolize/interpreter/analysis.h"

static struct vm_description real, changed;
static struct interpreter_map map;

static int find_first(struct dl_phdr_info *info, size_t size, void *module)
{
    (void)size;
    return find_lua_module(info, module);
}

static int describe_luajit(void **state)
{
    (void)state;
    struct lua_module module;
    return !dl_iterate_phdr(find_first, &module) ||
           !describe_vm(&module, &(struct describe_options){0}, &real);
}

static uint32_t handler_of(const char *name)
{
    uint32_t opcode = 0;
    while (strcmp(real.opcode_names[opcode], name) != 0)
        assert_true(++opcode < VM_MAX_OPCODES);
    return real.layout.handlers[opcode];
}

static const struct interpreter_rule *rule_at(uint32_t offset)
{
    return &map.rules[map.rule_at[offset]];
}

static void other_code_is_refused(void **state)
{
    (void)state;
    changed = real;
    memset(changed.interpreter_code, 0x90, sizeof changed.interpreter_code);
    assert_false(interpreter_analyse(&changed, &map));
    changed = real;
    changed.layout.interpreter_size = VM_MAX_INTERPRETER_SIZE + 1;
    assert_false(interpreter_analyse(&changed, &map));
    changed = real;
    changed.layout.handler_count = UINT32_MAX;
    assert_false(interpreter_analyse(&changed, &map));
}
