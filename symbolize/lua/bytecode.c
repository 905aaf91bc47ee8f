#include "symbolize/lua/bytecode.h"

#include <string.h>

const char *opcode_name(enum opcode opcode)
{
#define OPCODE_TEXT(name) #name,
    static const char *const names[] = {FOR_EACH_OPCODE(OPCODE_TEXT)};
    return opcode < OP_UNKNOWN ? names[opcode] : "?";
}

void opcode_map_init(struct opcode_map *map, const struct vm_description *vm)
{
    memset(map->opcodes, OP_UNKNOWN, sizeof map->opcodes);
    for (int number = 0; number < VM_MAX_OPCODES; number++) {
        for (int opcode = 0; opcode < OP_UNKNOWN; opcode++) {
            if (!strncmp(vm->opcode_names[number], opcode_name((enum opcode)opcode),
                         sizeof *vm->opcode_names))
                map->opcodes[number] = (uint8_t)opcode;
        }
    }
}

struct instruction instruction_decode(const struct opcode_map *map, uint32_t word)
{
    return (struct instruction){map->opcodes[word & 0xff], (uint8_t)(word >> 8), (uint16_t)(word >> 16)};
}

bool opcode_sets_a(enum opcode opcode)
{
    return opcode == OP_ISTC || opcode == OP_ISFC || (opcode >= OP_MOV && opcode <= OP_KPRI) ||
           opcode == OP_UGET || (opcode >= OP_FNEW && opcode <= OP_GGET) ||
           (opcode >= OP_TGETV && opcode <= OP_TGETR) || (opcode >= OP_BNOT && opcode <= OP_BSAR);
}
