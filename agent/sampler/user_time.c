#include "agent/sampler/user_time.h"

#include "base/clock.h"

#define WINDOW (4 * SECOND)
#define USUAL_TICK (4 * MILLISECOND)

/* How the kernel numbers these clocks of the calling thread. */
enum {
    OWN_TICKED_CLOCK = -4,
    OWN_USER_CLOCK = -3
};

static uint64_t read_if_known(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

uint64_t user_time_read(void)
{
    return read_if_known(OWN_USER_CLOCK);
}

uint64_t ticked_time_read(void)
{
    return read_if_known(OWN_TICKED_CLOCK);
}

void user_time_init(struct user_time *time, struct thread_clocks now)
{
    *time = (struct user_time){.start = now};
}

static void forget_older_half(struct user_time *time, struct thread_clocks now)
{
    time->start.cpu += (now.cpu - time->start.cpu) / 2;
    time->start.user += (now.user - time->start.user) / 2;
    time->start.ticked += (now.ticked - time->start.ticked) / 2;
    time->charged_to_kernel /= 2;
}

/* Three standard deviations of a count of ticks, and three ticks more. */
static uint64_t margin_of(uint64_t ticked)
{
    uint64_t root = 0;
    while (root * root < ticked / USUAL_TICK)
        root++;
    return 3 * (root + 1) * USUAL_TICK;
}

uint64_t user_time_unsignalled(struct user_time *time, struct thread_clocks now, uint64_t without_signal,
                               bool expects_shortage)
{
    while (now.cpu - time->start.cpu > WINDOW)
        forget_older_half(time, now);
    uint64_t cpu = now.cpu - time->start.cpu;
    uint64_t user = now.user - time->start.user;
    uint64_t ticked = now.ticked - time->start.ticked;
    time->is_too_early = cpu < WINDOW / 32 && ticked <= user + 2 * USUAL_TICK;
    if (user < 4 * USUAL_TICK)
        return 0;
    /* The scheduler's ticks are an unbiased sample of the thread's time, even if they missed some of it. */
    uint64_t kernel_ticks = ticked > user ? ticked - user : 0;
    double scale = (double)cpu / (double)(kernel_ticks + user);
    uint64_t kernel = (uint64_t)((double)kernel_ticks * scale);
    uint64_t claimed = time->charged_to_kernel + without_signal;
    uint64_t margin = (uint64_t)((double)margin_of(kernel_ticks) * scale) + (expects_shortage ? 0 : cpu / 4);
    if (claimed > kernel + margin)
        time->signals_are_short = true;
    uint64_t excess = time->signals_are_short && claimed > kernel ? claimed - kernel : 0;
    return excess < without_signal ? excess : without_signal;
}
