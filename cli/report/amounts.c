#include "cli/report/amounts.h"

#include <inttypes.h>
#include <string.h>

const struct state_group_look state_groups[GROUP_COUNT] = {
    [GROUP_COMPILED] = {"compiled", "Compiled", STYLE_GREEN},
    [GROUP_INTERPRETED] = {"interpreted", "Interp", STYLE_YELLOW},
    [GROUP_BUILTIN] = {"builtin", "Builtin", STYLE_CYAN},
    [GROUP_C] = {"C code", "C", STYLE_BLUE},
    [GROUP_GC] = {"GC", "GC", STYLE_RED},
    [GROUP_JIT] = {"JIT work", "JIT", STYLE_MAGENTA},
    [GROUP_HOST] = {"outside Lua", "Host", STYLE_DIM},
};

enum state_group group_of_state(enum vm_state state)
{
    static const enum state_group groups[VM_STATE_COUNT] = {
        [VM_STATE_TRACE] = GROUP_COMPILED,  [VM_STATE_INTERPRETER] = GROUP_INTERPRETED,
        [VM_STATE_BUILTIN] = GROUP_BUILTIN, [VM_STATE_C] = GROUP_C,
        [VM_STATE_GC] = GROUP_GC,           [VM_STATE_EXIT] = GROUP_JIT,
        [VM_STATE_RECORD] = GROUP_JIT,      [VM_STATE_OPTIMIZE] = GROUP_JIT,
        [VM_STATE_ASSEMBLE] = GROUP_JIT,    [VM_STATE_HOST] = GROUP_HOST,
    };
    return groups[state];
}

enum state_group heaviest_group(const uint64_t weights[GROUP_COUNT])
{
    enum state_group most = 0;
    for (enum state_group group = 0; group < GROUP_COUNT; group++)
        most = weights[group] > weights[most] ? group : most;
    return most;
}

struct short_text format_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct short_text result = {0};
    char *out = result.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}

static struct short_text three_digits(double value, const char *unit)
{
    struct short_text result;
    int decimals = value >= 99.95 || value == 0 ? 0 : value >= 9.995 ? 1 : 2;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value, unit);
    return result;
}

struct short_text format_seconds(double seconds)
{
    if (seconds >= 0.9995 || seconds == 0)
        return three_digits(seconds, "s");
    return seconds >= 0.9995e-3 ? three_digits(seconds * 1e3, "ms") : three_digits(seconds * 1e6, "us");
}

struct short_text format_bytes(uint64_t bytes)
{
    static const char *const units[] = {"kB", "MB", "GB", "TB"};
    if (bytes < 1000) {
        struct short_text result;
        snprintf(result.text, sizeof result.text, "%" PRIu64 " B", bytes);
        return result;
    }
    size_t unit = 0;
    double value = (double)bytes / 1000;
    for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    return three_digits(value, units[unit]);
}

struct short_text format_percent(uint64_t part, uint64_t whole)
{
    struct short_text result = {"<0.1%"};
    double percent = percent_of(part, whole);
    if (!part || percent >= 0.05)
        snprintf(result.text, sizeof result.text, "%.1f%%", percent);
    return result;
}

struct short_text format_amount(const struct profile *profile, uint64_t weight)
{
    if (mode_is_in_bytes(profile->mode))
        return format_bytes(weight);
    double seconds = profile_seconds(profile, weight);
    if (seconds < 0.001 || seconds >= 0.1)
        return format_seconds(seconds);
    /* Sampling cannot tell fractions of a millisecond. */
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.0f ms", seconds * 1e3);
    return result;
}

/* The count is the one that `record` and --collapsed give, unless far fewer stacks were taken. */
static uint64_t sample_count(const struct profile *profile)
{
    uint64_t taken = profile->totals.independent_samples, weight = profile->totals.weight;
    return mode_is_in_bytes(profile->mode) || 10 * taken < 9 * weight ? taken : weight;
}

struct short_text format_sample_count(const struct profile *profile)
{
    uint64_t count = sample_count(profile);
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.26s sample%s%s", format_count(count).text, plural(count),
             count == profile->totals.weight ? "" : " taken");
    return result;
}

const char *weight_unit(const struct profile *profile)
{
    if (mode_is_in_bytes(profile->mode))
        return "byte";
    return sample_count(profile) == profile->totals.weight ? "sample" : "sample period";
}

int name_length(const char *label)
{
    const char *place = strstr(label, " (");
    return (int)(place ? (size_t)(place - label) : strlen(label));
}

const char *measure_name(const struct profile *profile)
{
    if (mode_is_in_bytes(profile->mode))
        return profile->selection.live ? "live bytes" : "allocated bytes";
    if (profile->mode == CAPTURE_MODE_HEAP)
        return "Lua heap";
    return profile->mode == CAPTURE_MODE_WALL ? "wall time" : "CPU time";
}
