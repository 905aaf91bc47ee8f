/* Runs the commands that read a capture, on any bytes. The input's first byte chooses the command and its
 * second the filters. The rest is a file if it starts like a capture; otherwise it is records, which are put
 * in a sound frame, since no mutation would get past a frame's checksum. */
#include "cli/capture/format.h"
#include "cli/commands/commands.h"
#include "cli/profile/profile.h"
#include "tests/fuzz/fuzzer.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

enum {
    MOST_WORDS = 12,
    /* The Firefox Profiler's format has a row for each unit of weight, so more would only be slow. */
    MOST_FIREFOX_WEIGHT = 100000,
};

static const struct command_line {
    const struct command *command;
    const char *words[3];
} command_lines[] = {
    {&report_command, {NULL}},
    {&report_command, {"--collapsed"}},
    {&report_command, {"--functions", "--json"}},
    {&report_command, {"--lines"}},
    {&report_command, {"--tree"}},
    {&report_command, {"--callers=half"}},
    {&report_command, {"--by=dir"}},
    {&report_command, {"--by=type"}},
    {&report_command, {"--traces"}},
    {&report_command, {"--aborts"}},
    {&report_command, {"--zones"}},
    {&report_command, {"--states"}},
    {&report_command, {"--threads"}},
    {&diff_command, {NULL}},
    {&info_command, {NULL}},
    {&info_command, {"--json"}},
    {&annotate_command, {"--bytecode", "half"}},
    {&annotate_command, {"--trace=1"}},
    {&export_command, {"--format=html"}},
    {&export_command, {"--format=svg"}},
    {&export_command, {"--format=pprof"}},
    {&export_command, {"--format=speedscope"}},
    {&export_command, {"--format=firefox"}},
};

static const char *const filters[] = {
    NULL,        "--lua-only",      "--split=process,thread,state,zone,trace,line",
    "--focus=a", "--slower-than=1", "--live",
};

static void write_all(int descriptor, const void *bytes, size_t size)
{
    REQUIRE(write(descriptor, bytes, size) == (ssize_t)size);
}

static void write_framed(int descriptor, const uint8_t *records, size_t size)
{
    static ZSTD_CCtx *compressor;
    if (!compressor) {
        compressor = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, 1);
    }
    void *frame = allocate(ZSTD_compressBound(size), 1);
    write_all(descriptor, CAPTURE_MAGIC, CAPTURE_MAGIC_SIZE);
    write_all(descriptor, &(uint32_t){CAPTURE_FORMAT_VERSION}, sizeof(uint32_t));
    write_all(descriptor, frame, ZSTD_compress2(compressor, frame, ZSTD_compressBound(size), records, size));
    free(frame);
}

static bool is_too_heavy(const struct command_line *line, int descriptor)
{
    if (!line->words[0] || strcmp(line->words[0], "--format=firefox") != 0)
        return false;
    struct profile profile;
    profile_load_descriptor(&profile, &(struct selection){0}, descriptor);
    bool heavy = profile.mode != CAPTURE_MODE_ALLOC && profile.totals.weight > MOST_FIREFOX_WEIGHT;
    profile_deinit(&profile);
    return heavy;
}

static void run_on(const struct command_line *line, const char *filter, int descriptor)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    const char *words[MOST_WORDS] = {line->command->name};
    size_t count = 1;
    for (const char *const *word = line->words; *word; word++)
        words[count++] = *word;
    if (filter)
        words[count++] = filter;
    if (line->command == &diff_command)
        words[count++] = path;
    words[count] = path;
    /* A wrong usage would mean that these tables no longer reach the command. */
    REQUIRE(command_run(line->command, (char **)words) != EXIT_USAGE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    const struct command_line *line = &command_lines[data[0] % COUNT_OF(command_lines)];
    int descriptor = memfd_create("capture", MFD_CLOEXEC);
    if (size > 2 && data[2] == (uint8_t)CAPTURE_MAGIC[0])
        write_all(descriptor, data + 2, size - 2);
    else
        write_framed(descriptor, data + 2, size - 2);
    if (!is_too_heavy(line, descriptor))
        run_on(line, filters[data[1] % COUNT_OF(filters)], descriptor);
    close(descriptor);
    return 0;
}

/* Mostly changes a few bytes where they are, so that the sizes of the records stay right. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    enum {
        STRETCH = 8
    };
    if (size < STRETCH || seed % 8 == 0)
        return LLVMFuzzerMutate(data, size, capacity);
    if (seed % 8 == 1)
        data[seed / 8 % 2] = (uint8_t)(seed / 16);
    else
        LLVMFuzzerMutate(data + seed / 8 % (size - STRETCH + 1), STRETCH, STRETCH);
    return size;
}
