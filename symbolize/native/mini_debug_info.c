#include "symbolize/native/mini_debug_info.h"

#include "base/allocate.h"

#include <lzma.h>

enum {
    MAX_SIZE = 128 << 20, /* for the result, and for the decoder's memory */
    USUAL_RATIO = 8
};

bool mini_debug_info_open(struct elf_file *debug, const struct elf_file *binary)
{
    GElf_Shdr header;
    const Elf_Data *packed = elf_file_data(elf_file_section(binary, ".gnu_debugdata", &header));
    lzma_stream stream = LZMA_STREAM_INIT;
    *debug = (struct elf_file){0};
    if (!packed || lzma_stream_decoder(&stream, MAX_SIZE, 0) != LZMA_OK)
        return false;
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    uint8_t *image = NULL;
    lzma_ret status = LZMA_OK;
    for (size_t room = packed->d_size * USUAL_RATIO; status == LZMA_OK && stream.total_out < MAX_SIZE;
         room *= 2) {
        room = room < MAX_SIZE ? room : MAX_SIZE;
        image = reallocate(image, room, 1);
        stream.next_out = image + stream.total_out;
        stream.avail_out = room - stream.total_out;
        status = lzma_code(&stream, LZMA_FINISH);
    }
    size_t size = stream.total_out;
    lzma_end(&stream);
    if (status == LZMA_STREAM_END)
        return elf_file_adopt_image(debug, image, size);
    free(image);
    return false;
}
