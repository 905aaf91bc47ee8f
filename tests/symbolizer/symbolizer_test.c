#include "base/allocate.h"
#include "base/clock.h"
#include "symbolize/native/debug_file.h"
#include "symbolize/native/debug_info.h"
#include "symbolize/native/module_set.h"
#include "symbolize/process/process_access.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "code.h"

enum {
    ENDED_PROCESS = INT_MAX,
    LARGEST_FIXTURE = 1 << 20
};

/* A module of this process, as the agent would define it. */
struct loaded {
    void *handle;
    size_t size;
    union {
        struct record_module record;
        char room[sizeof(struct record_module) + PATH_MAX];
    };
};

#define SEEN_IN(pid) (&(struct module_sighting){process_access(pid), &loaded->record, loaded->size, 0})

static bool native_module_found(const struct native_module *module)
{
    return native_module_origin(module) != MODULE_MISSING;
}

static void read_build_id(struct record_module *record, const char *notes, size_t size)
{
    for (const char *at = notes; at < notes + size;) {
        const Elf64_Nhdr *note = (const Elf64_Nhdr *)at;
        const char *content = at + sizeof *note + ((note->n_namesz + 3) & ~3U);
        if (note->n_type == NT_GNU_BUILD_ID) {
            record->build_id_size = (uint8_t)note->n_descsz;
            memcpy(record->build_id, content, note->n_descsz);
        }
        at = content + ((note->n_descsz + 3) & ~3U);
    }
}

static int describe(struct dl_phdr_info *module, size_t size __attribute__((unused)), void *context)
{
    struct record_module *record = context;
    if (strcmp(module->dlpi_name, record->path) != 0)
        return 0;
    record->bias = module->dlpi_addr;
    for (const Elf64_Phdr *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum;
         segment++) {
        uint64_t address = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && !record->start)
            record->start = address;
        if (segment->p_type == PT_NOTE)
            read_build_id(record, (const char *)address, segment->p_memsz);
        if (segment->p_type == PT_GNU_EH_FRAME) {
            record->checked_size =
                segment->p_memsz < MODULE_CHECKED_BYTES ? (uint32_t)segment->p_memsz : MODULE_CHECKED_BYTES;
            record->check = module_check((const uint8_t *)address, record->checked_size);
        }
    }
    return 1;
}

static void load(struct loaded *loaded, const char *path)
{
    memset(loaded, 0, sizeof *loaded);
    loaded->handle = dlopen(path, RTLD_NOW);
    assert_non_null(loaded->handle);
    memcpy(loaded->room + offsetof(struct record_module, path), path, strlen(path) + 1);
    loaded->size = sizeof loaded->record + strlen(path);
    assert_true(dl_iterate_phdr(describe, &loaded->record));
}

static uint64_t address_of(const struct loaded *loaded, const char *symbol)
{
    return (uint64_t)dlsym(loaded->handle, symbol) - loaded->record.bias;
}

static uint64_t address_of_hidden(const struct loaded *loaded)
{
    void *(*find_hidden)(void) = (void *(*)(void))dlsym(loaded->handle, "find_hidden");
    return (uint64_t)find_hidden() - loaded->record.bias;
}

/* `name` is NULL for a nameless function. */
static void assert_name(const struct loaded *loaded, pid_t pid, uint64_t address, const char *name)
{
    struct native_module *module = native_module_open(SEEN_IN(pid), NULL);
    struct native_function function = native_module_function(module, address);
    assert_int_equal(function.nameless, name == NULL);
    if (name)
        assert_string_equal(function.name, name);
    native_module_close(module);
}

/* Returns the number of bytes copied. It writes in place, as cp does. */
static size_t copy_start(const char *from, const char *to, size_t size)
{
    static char bytes[LARGEST_FIXTURE];
    FILE *input = fopen(from, "rbe"), *output = fopen(to, "wbe");
    assert_true(input && output);
    size = fwrite(bytes, 1, fread(bytes, 1, size, input), output);
    fclose(input);
    fclose(output);
    return size;
}

static size_t copy(const char *from, const char *to)
{
    return copy_start(from, to, LARGEST_FIXTURE);
}

static void a_symbol_table_names_every_kind_of_function(void **state)
{
    struct loaded *loaded = *state;
    load(loaded, FIXTURES "full.so");
    assert_name(loaded, getpid(), address_of(loaded, "exported") + 1, "exported");
    assert_name(loaded, getpid(), address_of_hidden(loaded), "hidden");
    assert_name(loaded, getpid(), address_of(loaded, "_ZN5shape4areaEi"), "shape::area(int)");
    assert_name(loaded, getpid(), address_of(loaded, "sizeless") + 2 * NOP_SIZE, "sizeless");
    assert_name(loaded, getpid(), address_of(loaded, "sizeless") + 3 * NOP_SIZE, NULL);
}

static void a_stripped_function_is_named_by_its_unwind_entry(void **state)
{
    struct loaded *loaded = *state;
    load(loaded, FIXTURES "stripped.so");
    uint64_t hidden = address_of_hidden(loaded);
    struct module_identity identity = module_identity_of(&loaded->record);
    struct native_module *module = native_module_open_path(FIXTURES "stripped.so", &identity, NULL);
    struct native_function function = native_module_function(module, hidden + 2);
    char *expected = format_text("stripped.so+0x%" PRIx64, hidden);
    assert_string_equal(function.name, expected);
    assert_true(function.nameless && function.start == hidden && function.size > 2);
    assert_memory_equal(native_module_bytes(module, hidden, 3), (void *)(loaded->record.bias + hidden), 3);
    assert_null(native_module_bytes(module, hidden, LARGEST_FIXTURE));

    function = native_module_function(module, address_of(loaded, "exported"));
    assert_string_equal(function.name, "exported");
    assert_string_not_equal(native_module_function(module, function.start + function.size).name, "exported");
    free(expected);
    native_module_close(module);
}

static void plt_stubs_are_named_after_their_targets(void **state)
{
    static const char *const paths[] = {FIXTURES "stripped.so", FIXTURES "no_id.so"};
    struct loaded *loaded = *state;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        load(loaded, paths[i]);
        uint64_t stub = first_call_target(dlsym(loaded->handle, "exported"));
        assert_name(loaded, getpid(), stub - loaded->record.bias, "getppid@plt");
    }
}

#ifdef HAS_SHORT_PLT_STUBS
static void short_plt_stubs_are_told_apart_without_a_stated_size(void **state)
{
    struct loaded *loaded = *state;
    struct elf_file file;
    Elf64_Ehdr header;
    Elf64_Shdr stubs;
    copy(FIXTURES "no_id.so", "module.so");
    assert_true(elf_file_open(&file, NULL, "module.so"));
    assert_non_null(gelf_getehdr(file.elf, &header));
    size_t index = elf_ndxscn(elf_file_section(&file, ".plt.got", &stubs));
    elf_file_close(&file);
    assert_true(index && stubs.sh_entsize == 8 && stubs.sh_size == 16);
    stubs.sh_entsize = 0;
    int descriptor = open("module.so", O_WRONLY | O_CLOEXEC);
    assert_true(pwrite(descriptor, &stubs, sizeof stubs, (off_t)(header.e_shoff + index * sizeof stubs)) > 0);
    close(descriptor);

    load(loaded, "./module.so");
    assert_name(loaded, getpid(), stubs.sh_addr, "getpgrp@plt");
    assert_name(loaded, getpid(), stubs.sh_addr + 8, "__cxa_finalize@plt");
}
#endif

static void the_executable_and_the_vdso_are_found(void **state)
{
    struct loaded *loaded = *state;
    load(loaded, "");
    assert_name(loaded, getpid(), (uint64_t)describe - loaded->record.bias, "describe");
    load(loaded, "linux-vdso.so.1");
    assert_name(loaded, ENDED_PROCESS, address_of(loaded, VDSO_SYMBOL), VDSO_NAME);
    loaded->handle = NULL;
}

static void a_debug_link_is_followed_only_to_the_right_file(void **state)
{
    struct loaded *loaded = *state;
    copy(FIXTURES "linked.so", "linked.so");
    load(loaded, "./linked.so");
    copy(FIXTURES "full.debug", "no_id.debug");
    assert_name(loaded, getpid(), address_of_hidden(loaded), NULL);
    assert_int_equal(mkdir(".debug", 0700), 0);
    copy(FIXTURES "no_id.debug", ".debug/no_id.debug");
    assert_name(loaded, getpid(), address_of_hidden(loaded), "hidden");
}

static void a_debug_file_may_have_the_name_of_its_binary(void **state)
{
    struct loaded *loaded = *state;
    copy(FIXTURES "linked_with_id.so", "full.debug");
    load(loaded, "./full.debug");
    assert_int_equal(mkdir(".debug", 0700), 0);
    copy(FIXTURES "full.debug", ".debug/full.debug");
    assert_name(loaded, getpid(), address_of_hidden(loaded), "hidden");
}

static int open_working_folder(const struct target_access *access __attribute__((unused)))
{
    return open(".", O_PATH | O_CLOEXEC);
}

/* A target whose root is the test's folder. */
static const struct target_access jail = {.methods =
                                              &(struct target_methods){.open_root = open_working_folder}};

static void a_debug_file_is_found_by_its_build_id(void **state)
{
    static const char *const folders[] = {"usr", "usr/lib", "usr/lib/debug", "usr/lib/debug/.build-id",
                                          "usr/lib/debug/.build-id/01"};
    const char *path = "usr/lib/debug/.build-id/01/23456789abcdef.debug";
    struct loaded *loaded = *state;
    struct elf_file debug, missing_binary = {0};
    struct module_location location = {.path = (char[]){"/stripped.so"}};
    load(loaded, FIXTURES "stripped.so");
    struct module_identity identity = module_identity_of(&loaded->record);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        assert_int_equal(mkdir(folders[i], 0700), 0);

    copy(FIXTURES "no_id.debug", path);
    assert_false(debug_file_open(&debug, &jail, &location, &missing_binary, &identity));
    copy(FIXTURES "full.debug", path);
    assert_true(debug_file_open(&debug, &jail, &location, &missing_binary, &identity));
    elf_file_close(&debug);
}

static void a_replaced_file_gives_no_names(void **state)
{
    static const char *const originals[] = {FIXTURES "full.so", FIXTURES "no_id.so"};
    struct loaded *loaded = *state;
    for (size_t i = 0; i < COUNT_OF(originals); i++) {
        copy(originals[i], "module.so");
        load(loaded, "./module.so");
        uint64_t exported = address_of(loaded, "exported");
        dlclose(loaded->handle);
        loaded->handle = NULL;
        assert_name(loaded, ENDED_PROCESS, exported, "exported");

        struct native_module *opened_before = native_module_open(SEEN_IN(ENDED_PROCESS), NULL);
        copy(FIXTURES "other.so", "module.so");
        assert_true(native_module_function(opened_before, exported).nameless);
        native_module_close(opened_before);
        assert_name(loaded, ENDED_PROCESS, exported, NULL);
    }
}

static void a_damaged_file_gives_the_right_name_or_none(void **state)
{
    struct loaded *loaded = *state;
    size_t size = copy(FIXTURES "full.so", "module.so"), named = 0, nameless = 0;
    load(loaded, FIXTURES "full.so");
    struct module_identity identity = module_identity_of(&loaded->record);
    static const char zeros[64];
    for (size_t at = 0; at < 2 * size; at += sizeof zeros) {
        /* First a hole at each place, then each length. */
        copy_start(FIXTURES "full.so", "module.so", at < size ? size : at - size);
        int file = open("module.so", O_WRONLY | O_CLOEXEC);
        assert_true(at >= size || pwrite(file, zeros, sizeof zeros, (off_t)at) > 0);
        close(file);
        struct native_module *module = native_module_open_path("module.so", &identity, NULL);
        struct native_function function = native_module_function(module, address_of_hidden(loaded));
        if (!function.nameless)
            assert_string_equal(function.name, "hidden");
        *(function.nameless ? &nameless : &named) += 1;
        native_module_close(module);
    }
    assert_true(named > 0 && nameless > 0);
}

static void a_fifo_in_a_modules_place_is_not_opened(void **state)
{
    struct loaded *loaded = *state;
    load(loaded, FIXTURES "full.so");
    struct module_identity identity = module_identity_of(&loaded->record);
    assert_int_equal(mkfifo("module.so", 0600), 0);
    struct native_module *module = native_module_open_path("module.so", &identity, NULL);
    assert_false(native_module_found(module));
    assert_string_equal(native_module_function(module, 0x1234).name, "module.so+0x1234");
    native_module_close(module);
}

static void a_set_opens_a_module_once_and_retries_for_another_process(void **state)
{
    struct loaded *loaded = *state;
    struct module_set set = {0};
    load(loaded, "");
    assert_false(native_module_found(module_set_open(&set, SEEN_IN(ENDED_PROCESS))));
    struct native_module *module = module_set_open(&set, SEEN_IN(getpid()));
    assert_true(native_module_found(module));
    assert_ptr_equal(module_set_open(&set, SEEN_IN(ENDED_PROCESS)), module);
    module_set_deinit(&set);
}

static void a_set_does_not_grow_with_the_processes_that_lack_a_file(void **state)
{
    struct loaded *loaded = *state;
    struct module_set set = {0};
    load(loaded, "");
    struct native_module *module = module_set_open(&set, SEEN_IN(ENDED_PROCESS));
    assert_false(native_module_found(module));
    assert_ptr_equal(module_set_open(&set, SEEN_IN(ENDED_PROCESS - 1)), module);
    module_set_deinit(&set);
}

static bool opens(const struct target_access *target, const char *path)
{
    int descriptor = target_open_file(target, path);
    return descriptor >= 0 && close(descriptor) == 0;
}

static void no_path_leads_out_of_a_targets_root(void **state __attribute__((unused)))
{
    assert_int_equal(mkdir("lib", 0700), 0);
    copy(FIXTURES "full.so", "lib/inside.so");
    assert_int_equal(symlink("/lib", "absolute") | symlink("../../lib/inside.so", "lib/relative") |
                         symlink(FIXTURES "full.so", "outside") | symlink("../full.so", "above") |
                         symlink("circle", "circle"),
                     0);
    assert_true(opens(&jail, "/absolute/inside.so") && opens(&jail, "/../lib/./relative"));
    assert_true(opens(NULL, "outside") && opens(NULL, "above"));
    assert_false(opens(&jail, "/outside") || opens(&jail, "/above") || opens(&jail, "/../full.so"));
    assert_false(opens(&jail, "/circle") || opens(&jail, "/lib/..") || opens(&jail, ""));
}

static void only_regular_files_are_opened(void **state __attribute__((unused)))
{
    struct target_access self = process_access(getpid());
    assert_true(opens(&self, FIXTURES "full.so"));
    assert_false(opens(&self, "/dev/zero") || opens(&self, "/proc/version") || opens(&self, FIXTURES));
    assert_false(opens(NULL, "/dev/zero") || opens(NULL, "/proc/version") || opens(NULL, FIXTURES));
}

static void a_symbol_table_of_absurd_size_is_not_read(void **state)
{
    struct loaded *loaded = *state;
    struct elf_file file;
    Elf64_Ehdr header = {0};
    Elf64_Shdr symbols;
    copy(FIXTURES "full.so", "module.so");
    assert_true(elf_file_open(&file, NULL, "module.so") && gelf_getehdr(file.elf, &header));
    size_t index = elf_ndxscn(elf_file_section(&file, ".symtab", &symbols));
    elf_file_close(&file);
    symbols.sh_size = (ELF_MAX_PART_SIZE / sizeof(Elf64_Sym) + 1) * sizeof(Elf64_Sym);
    int descriptor = open("module.so", O_WRONLY | O_CLOEXEC);
    assert_true(
        pwrite(descriptor, &symbols, sizeof symbols, (off_t)(header.e_shoff + index * sizeof symbols)) > 0);
    assert_int_equal(ftruncate(descriptor, (off_t)(symbols.sh_offset + symbols.sh_size)), 0);
    close(descriptor);
    load(loaded, "./module.so");
    assert_name(loaded, getpid(), address_of_hidden(loaded), NULL);
    assert_name(loaded, getpid(), address_of(loaded, "exported"), "exported");
}

static void a_debug_link_is_followed_from_the_files_real_path(void **state)
{
    struct loaded *loaded = *state;
    assert_int_equal(mkdir("real", 0700), 0);
    copy(FIXTURES "linked.so", "real/linked.so.1");
    copy(FIXTURES "no_id.debug", "real/no_id.debug");
    assert_int_equal(symlink("real/linked.so.1", "linked.so"), 0);
    char *folder = getcwd(NULL, 0), *path = format_text("%s/linked.so", folder);
    load(loaded, path);
    assert_name(loaded, getpid(), address_of_hidden(loaded), "hidden");
    assert_name(loaded, ENDED_PROCESS, address_of_hidden(loaded), "hidden");
    free(path);
    free(folder);
}

static void mini_debug_info_names_what_was_stripped(void **state)
{
    struct loaded *loaded = *state;
    load(loaded, FIXTURES "mini.so");
    assert_name(loaded, getpid(), address_of_hidden(loaded), "hidden");
    assert_name(loaded, getpid(), address_of(loaded, "exported"), "exported");
}

static void dwarf_is_read_however_it_is_compressed(void **state)
{
    static const char *const paths[] = {FIXTURES "full.so", FIXTURES "zlib.so", FIXTURES "zstd.so"};
    struct loaded *loaded = *state;
    load(loaded, FIXTURES "full.so");
    struct module_identity identity = module_identity_of(&loaded->record);
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const char *problem = NULL;
        const struct source_frame *frames = NULL;
        struct native_module *module = native_module_open_path(paths[i], &identity, NULL);
        struct debug_info *info = debug_info_open(module, &problem);
        assert_non_null(info);
        assert_int_equal(debug_info_frames(info, address_of_hidden(loaded), &frames), 1);
        assert_string_equal(frames[0].function, "hidden");
        assert_true(frames[0].line && strstr(frames[0].path, "fixture.c"));
        debug_info_close(info);
        native_module_close(module);
    }
}

/* renamed.so differs from no_id.so in one name of its symbol table, and in nothing that is loaded. */
static void a_library_with_no_build_id_is_told_from_its_replacement(void **state)
{
    struct loaded *loaded = *state;
    struct module_set set = {0};
    copy(FIXTURES "no_id.so", "module.so");
    load(loaded, "./module.so");
    uint64_t hidden = address_of_hidden(loaded);
    struct module_sighting *early = SEEN_IN(getpid());
    early->time = monotonic_now();
    assert_string_equal(native_module_function(module_set_open(&set, early), hidden).name, "hidden");
    dlclose(loaded->handle);

    nanosleep(&(struct timespec){0, 30 * MILLISECOND}, NULL); /* files' times go by the kernel's tick */
    copy(FIXTURES "renamed.so", "module.so");
    load(loaded, "./module.so");
    assert_true(native_module_function(module_set_open(&set, early), hidden).nameless);
    struct native_module *module = module_set_open(&set, SEEN_IN(getpid()));
    assert_string_equal(native_module_function(module, hidden).name, "renamed");
    assert_ptr_equal(module_set_open(&set, SEEN_IN(getpid())), module);
    module_set_deinit(&set);
}

static int enter_new_folder(void **state)
{
    char folder[] = FIXTURES "scratch-XXXXXX";
    *state = allocate(1, sizeof(struct loaded));
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
                        int kind __attribute__((unused)), struct FTW *place __attribute__((unused)))
{
    return remove(path);
}

static int remove_folder(void **state)
{
    char folder[PATH_MAX];
    struct loaded *loaded = *state;
    if (loaded->handle)
        dlclose(loaded->handle);
    free(loaded);
    return getcwd(folder, sizeof folder) && strstr(folder, "/scratch-")
               ? nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS)
               : -1;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, enter_new_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_symbol_table_names_every_kind_of_function),
        TEST(a_stripped_function_is_named_by_its_unwind_entry),
        TEST(plt_stubs_are_named_after_their_targets),
#ifdef HAS_SHORT_PLT_STUBS
        TEST(short_plt_stubs_are_told_apart_without_a_stated_size),
#endif
        TEST(the_executable_and_the_vdso_are_found),
        TEST(a_debug_link_is_followed_only_to_the_right_file),
        TEST(a_debug_file_may_have_the_name_of_its_binary),
        TEST(a_debug_file_is_found_by_its_build_id),
        TEST(no_path_leads_out_of_a_targets_root),
        TEST(only_regular_files_are_opened),
        TEST(a_symbol_table_of_absurd_size_is_not_read),
        TEST(a_debug_link_is_followed_from_the_files_real_path),
        TEST(mini_debug_info_names_what_was_stripped),
        TEST(dwarf_is_read_however_it_is_compressed),
        TEST(a_library_with_no_build_id_is_told_from_its_replacement),
        TEST(a_replaced_file_gives_no_names),
        TEST(a_damaged_file_gives_the_right_name_or_none),
        TEST(a_fifo_in_a_modules_place_is_not_opened),
        TEST(a_set_opens_a_module_once_and_retries_for_another_process),
        TEST(a_set_does_not_grow_with_the_processes_that_lack_a_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
