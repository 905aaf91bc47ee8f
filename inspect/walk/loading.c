/* lua_loadx keeps the lexer's state in its own frame, just above the C frame of the protected call:
 *
 *   LexState  [ fs | L | tokens ... | token buffer, ending with L | reader, its data, lines, name | chunkarg
 * ]
 *
 * Other callers save the thread on the stack too, so the tokens must make sense as well. */
#include "inspect/walk/loading.h"

enum {
    SEARCHED_SIZE = 64,
    THREAD_OFFSET = 8,
    TOKEN_OFFSET = 52, /* the lookahead follows it, and is never 0 */
    TOKEN_LIMIT = 512,
    /* The buffer holds pointers since 2021-06, and references before, which may take 4 bytes each. */
    WIDE_BUFFER_THREAD_OFFSET = 88,
    NARROW_BUFFER_THREAD_OFFSET = 72,
    FROM_BUFFER_THREAD_TO_NAME = 40
};

static vm_address name_in_lexer(struct reader *reader, const struct activation *activation, vm_address lexer)
{
    if (read_u64(reader, lexer + THREAD_OFFSET) != activation->thread)
        return 0;
    if (read_u32(reader, lexer + TOKEN_OFFSET) >= TOKEN_LIMIT ||
        read_u32(reader, lexer + TOKEN_OFFSET + 4) - 1 >= TOKEN_LIMIT)
        return 0;
    vm_address field = lexer + WIDE_BUFFER_THREAD_OFFSET;
    if (read_ref(reader, activation->layout, field) != activation->thread)
        field = lexer + NARROW_BUFFER_THREAD_OFFSET;
    if (read_ref(reader, activation->layout, field) != activation->thread)
        return 0;
    return read_u64(reader, field + FROM_BUFFER_THREAD_TO_NAME);
}

void add_load_frame(struct walk *walk, const struct activation *activation)
{
    /* The compiler's protected call is the common one. */
    enum vm_state state = declared_state(walk->reader, activation);
    if (state == VM_STATE_RECORD || state == VM_STATE_OPTIMIZE || state == VM_STATE_ASSEMBLE)
        return;
    vm_address callers_frame = member(activation->c_frame, activation->layout->c_frame.size);
    for (vm_address lexer = callers_frame; lexer < callers_frame + SEARCHED_SIZE; lexer += 8) {
        vm_address name = name_in_lexer(walk->reader, activation, lexer);
        if (name) {
            walk_add_work(walk, (struct frame){.address = name, .kind = FRAME_LOAD});
            return;
        }
    }
}
