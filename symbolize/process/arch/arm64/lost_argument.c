#include "symbolize/process/arch/arm64/lost_argument.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/arch/system_call.h"
#include "base/page.h"
#include "inspect/arch/instruction.h"
#include "symbolize/process/open_file.h"
#include "symbolize/process/short_transfer.h"

enum {
    LONGEST_SET_UP = 12,          /* instructions */
    LARGEST_SIGNAL_FRAME = 16384, /* with the longest vector registers */
    EPOLL_PWAIT2 = 441
};

static bool copy_from(pid_t tid, uint64_t address, void *out, size_t size)
{
    return process_vm_readv(tid, &(struct iovec){out, size}, 1, &(struct iovec){(void *)address, size}, 1,
                            0) == (ssize_t)size;
}

/* The frame of the signal is still below the stack pointer, with the very registers that the thread has. So
 * may an older one be, but then the program has had this result at this place before. */
bool has_returned_from_signal(pid_t tid, const struct user_regs_struct *saved)
{
    uint8_t bytes[LARGEST_SIGNAL_FRAME];
    for (uint64_t start = saved->sp - sizeof bytes; start < saved->sp;
         start = (start | (SMALLEST_PAGE - 1)) + 1)
        if (copy_from(tid, start, bytes, saved->sp - start))
            return memmem(bytes, saved->sp - start, saved, offsetof(struct user_regs_struct, pstate));
    return false;
}

static bool value_of_copy(pid_t tid, const struct user_regs_struct *saved, uint32_t word, uint64_t changed,
                          uint64_t *out)
{
    const uint32_t sign_extension = 0x93407c00, registers_of_it = 0x3ff;
    struct sum sum = sum_of(word);
    struct access load = access_of(word);
    if (sum.is_sum && sum.from <= REGISTER_SP && !(changed >> sum.from & 1)) {
        uint64_t base = sum.from == REGISTER_SP ? saved->sp : saved->regs[sum.from];
        *out = base + (uint64_t)sum.addend;
        return true;
    }
    unsigned from = bit_field(word, 5, 5);
    if ((word & ~registers_of_it) == sign_extension && from < REGISTER_SP && !(changed >> from & 1)) {
        *out = (uint64_t)(int32_t)saved->regs[from];
        return true;
    }
    if (!load.is_load || load.base != REGISTER_SP || load.is_indexed || changed >> REGISTER_SP & 1)
        return false;
    int64_t offset = load.offset + (load.registers[0] == REGISTER_X0 ? 0 : load.size);
    *out = 0;
    return copy_from(tid, saved->sp + (uint64_t)offset, out, load.size);
}

bool argument_from_code(pid_t tid, const struct user_regs_struct *saved, uint64_t *out)
{
    uint32_t code[LONGEST_SET_UP];
    if (!copy_from(tid, saved->pc - INSTRUCTION_SIZE - sizeof code, code, sizeof code))
        return false;
    uint64_t changed = 0;
    for (size_t i = COUNT_OF(code); i-- > 0;) {
        struct access access = access_of(code[i]);
        if (branch_of(code[i]).kind != BRANCH_NONE || code[i] == SYSTEM_CALL_INSTRUCTION ||
            (access.count && !access.is_load))
            return false;
        changed |= registers_written_by(code[i]);
        if (changed >> REGISTER_X0 & 1)
            return value_of_copy(tid, saved, code[i], changed, out);
    }
    return false;
}

/* The kind of descriptor that a call waits on, if it is a rare one. */
static const char *queue_kind(long number)
{
    if (number == SYS_epoll_pwait || number == EPOLL_PWAIT2)
        return "[eventpoll]";
    return number == SYS_io_uring_enter ? "[io_uring]" : NULL;
}

bool argument_from_sleep(const struct system_call *call, const struct system_call *seen, uint64_t *out)
{
    long number = call->number;
    bool only_waits = queue_kind(number) || number == SYS_rt_sigtimedwait || number == SYS_io_getevents ||
                      number == SYS_io_pgetevents || number == SYS_semop || number == SYS_semtimedop;
    *out = seen->arguments[0];
    return only_waits && seen->number == number &&
           memcmp(seen->arguments + 1, call->arguments + 1, sizeof call->arguments - sizeof *out) == 0;
}

bool argument_by_elimination(pid_t tid, const struct system_call *call, uint64_t *out)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/fd", tid);
    const char *kind = queue_kind(call->number);
    DIR *folder = kind ? opendir(path) : NULL;
    if (!folder)
        return false;
    unsigned count = 0;
    for (const struct dirent *entry; count < 2 && (entry = readdir(folder));) {
        uint64_t descriptor = strtoull(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && open_file_is_of_kind(tid, descriptor, kind)) {
            *out = descriptor;
            count++;
        }
    }
    closedir(folder);
    return count == 1;
}

/* signal(7) lists the calls that a stop makes fail. */
bool call_could_be_cut_by_stop(pid_t tid, const struct system_call *call, int64_t result)
{
    uint64_t first = call->arguments[0];
    uint8_t byte;
    if (queue_kind(call->number))
        return open_file_is_of_kind(tid, first, queue_kind(call->number));
    if (call_may_wait_on_socket(call->number) || call->number == SYS_pread64)
        return open_file_is_of_kind(tid, first, result == -EINTR ? "socket:" : "");
    switch (call->number) {
    case SYS_rt_sigtimedwait:
    case SYS_io_getevents:
    case SYS_io_pgetevents:
        return copy_from(tid, first, &byte, 1);
    case SYS_getrandom:
        return copy_from(tid, first, &byte, 1) && copy_from(tid, first + call->arguments[1] - 1, &byte, 1);
    case SYS_semop:
    case SYS_semtimedop:
        return true;
    case SYS_splice:
    case SYS_copy_file_range:
        return open_file_is_of_kind(tid, first, "");
    default:
        return false;
    }
}
