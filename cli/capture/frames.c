#include "cli/capture/frames.h"

#include "cli/capture/format.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const uint8_t zstd_magic[] = {0x28, 0xb5, 0x2f, 0xfd};

enum {
    CHECKSUM_FLAG = 1 << 2, /* in the byte after the magic */
    COPY_SIZE = 64 << 10,
};

/* Stops early at what is plainly no capture, such as /dev/zero. */
static int copy_stream(int from, int to)
{
    static char buffer[COPY_SIZE];
    for (bool first = true;; first = false) {
        ssize_t size = read(from, buffer, sizeof buffer);
        if (size <= 0)
            return size ? errno : 0;
        if (write(to, buffer, (size_t)size) != size)
            return ENOMEM;
        if (first && buffer[0] != CAPTURE_MAGIC[0])
            return 0;
    }
}

int frame_source_init(struct frame_source *source, int descriptor)
{
    *source = (struct frame_source){.descriptor = descriptor};
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return errno;
    if (!S_ISREG(status.st_mode)) {
        source->descriptor = memfd_create("capture", MFD_CLOEXEC);
        int error = source->descriptor < 0 ? errno : copy_stream(descriptor, source->descriptor);
        close(descriptor);
        if (error)
            return error;
    }
    return frame_source_follow_growth(source);
}

int frame_source_follow_growth(struct frame_source *source)
{
    struct stat status;
    if (fstat(source->descriptor, &status) != 0)
        return errno;
    size_t size = (size_t)status.st_size;
    if (size <= source->size)
        return 0;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, source->descriptor, 0);
    if (bytes == MAP_FAILED)
        return errno;
    if (source->bytes)
        munmap((void *)source->bytes, source->size);
    source->bytes = bytes;
    source->size = size;
    return 0;
}

void frame_source_rest(struct frame_source *source)
{
    ZSTD_freeDCtx(source->decompressor);
    free(source->content.data);
    source->decompressor = NULL;
    source->content = (struct byte_buffer){0};
    if (source->bytes)
        madvise((void *)source->bytes, source->size, MADV_DONTNEED);
}

void frame_source_stop_following(struct frame_source *source)
{
    if (source->descriptor >= 0)
        close(source->descriptor);
    source->descriptor = -1;
}

void frame_source_deinit(struct frame_source *source)
{
    frame_source_rest(source);
    frame_source_stop_following(source);
    if (source->bytes)
        munmap((void *)source->bytes, source->size);
}

/* Returns the frame's size in the file, or 0 if it is damaged. */
static size_t decompress(struct frame_source *source, const uint8_t *start, size_t left)
{
    if (left <= sizeof zstd_magic || !(start[sizeof zstd_magic] & CHECKSUM_FLAG))
        return 0;
    unsigned long long content_size = ZSTD_getFrameContentSize(start, left);
    if (content_size > CAPTURE_MAX_FRAME_SIZE) /* as are the two error values */
        return 0;
    size_t bound = ZSTD_compressBound(content_size);
    size_t size = ZSTD_findFrameCompressedSize(start, left < bound ? left : bound);
    source->work += bound;
    if (ZSTD_isError(size))
        return 0;
    if (!source->decompressor)
        source->decompressor = allocated_or_exit(ZSTD_createDCtx());
    source->content.size = 0;
    buffer_reserve(&source->content, content_size);
    if (ZSTD_decompressDCtx(source->decompressor, source->content.data, content_size, start, size) !=
        content_size)
        return 0;
    source->content.size = content_size;
    return size;
}

/* Keeps resident memory from growing with the size of the file. */
static void release_pages(const struct frame_source *source, uint64_t from, uint64_t to)
{
    const uint64_t step = 1 << 20;
    if (from / step != to / step)
        madvise((void *)(source->bytes + from / step * step), (to / step - from / step) * step,
                MADV_DONTNEED);
}

bool frame_source_next(struct frame_source *source, uint64_t *position, uint64_t work_limit,
                       struct found_frame *found)
{
    for (uint64_t at = *position; at < source->size && source->work <= work_limit; at++) {
        const uint8_t *start = memmem(source->bytes + at, source->size - at, zstd_magic, sizeof zstd_magic);
        if (!start)
            break;
        at = (uint64_t)(start - source->bytes);
        size_t size = decompress(source, start, source->size - at);
        if (size) {
            found->content = (struct cursor){.next = source->content.data, .left = source->content.size};
            found->after_damage = at != *position;
            found->after_signature =
                at - *position >= CAPTURE_SIGNATURE_SIZE &&
                memcmp(start - CAPTURE_SIGNATURE_SIZE, CAPTURE_MAGIC, CAPTURE_MAGIC_SIZE) == 0;
            release_pages(source, *position, at + size);
            *position = at + size;
            return true;
        }
    }
    return false;
}
