/* The input is the memory of a VM. Whatever it holds, the analysis ends, and its paths form a tree. */
#include "tests/fuzz/fuzzer.h"
#include "tests/heap/arena_vm.h"

static uint64_t next_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + 1442695040888963407;
    return *state >> 24;
}

/* Bytes that are inserted or removed would move every object, so this changes words in place. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    enum {
        STATE_WORDS = 512
    };
    uint64_t state = seed;
    size_t count = size / sizeof(uint64_t);
    if (count < STATE_WORDS)
        return LLVMFuzzerMutate(data, size, capacity);
    for (uint64_t changes = 1 + next_random(&state) % 32; changes; changes--) {
        uint8_t *word = data + next_random(&state) % (next_random(&state) % 16 ? count : STATE_WORDS) * 8;
        uint64_t address = ARENA_ADDRESS + next_random(&state) % count * 8;
        uint64_t tag = ~(next_random(&state) % OBJECT_NUMBER) << GC64_ADDRESS_BITS;
        switch (next_random(&state) % 5) {
        case 0:
            memmove(word, data + (address - ARENA_ADDRESS), 8);
            break;
        case 1:
            memcpy(word, &address, 8);
            break;
        case 2:
            memcpy(word, &(uint64_t){address | tag}, 8);
            break;
        case 3:
            memset(word + next_random(&state) % 2 * 4, next_random(&state) % 2 ? 0 : 0xff, 4);
            break;
        default:
            LLVMFuzzerMutate(word, 8, 8);
        }
    }
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum {
        WORDS = 16
    };
    size_t pages_size = size - size % READER_PAGE_SIZE;
    /* Words of the main thread stand in for registers, since they point into its stack. */
    uint64_t words[2 * WORDS] = {0};
    memcpy(words, data, size < sizeof words ? size : sizeof words);
    struct heap_paths paths;
    arena_find_paths(&paths, data, pages_size, (struct thread_words){words, words + WORDS, WORDS, WORDS});
    for (size_t i = 1; i < paths.paths.count; i++) {
        const struct heap_path *path = &paths.paths.items[i];
        REQUIRE(path->parent < i && path->other_holder < paths.paths.count && path->name);
        REQUIRE(!path->is_function || path->file);
    }
    heap_paths_deinit(&paths);
    return 0;
}
