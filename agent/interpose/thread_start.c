/* New threads get their timers before they run any of the host's code. */
#include <errno.h>

#include "agent/lifecycle/life.h"
#include "agent/lifecycle/signal_setup.h"
#include "agent/lifecycle/startup.h"
#include "agent/lifecycle/threads.h"
#include "agent/linking/next.h"
#include "agent/sampler/host_signal.h"
#include "agent/sampler/thread_pool.h"
#include "agent/state/signal_mask.h"

/* Both end in a tail call, so that no agent frame appears in the thread's stacks. */
static void *run_thread(void *argument)
{
    struct agent_thread *thread = argument;
    threads_begin_here(thread);
    errno = 0;
    return thread->routine.posix(thread->argument);
}

static int run_c11_thread(void *argument)
{
    struct agent_thread *thread = argument;
    threads_begin_here(thread);
    errno = 0;
    return thread->routine.c11(thread->argument);
}

static size_t stack_size_of(const pthread_attr_t *attributes)
{
    size_t size = 0;
    pthread_attr_t defaults;
    if (attributes) {
        pthread_attr_getstacksize(attributes, &size);
    } else if (pthread_attr_init(&defaults) == 0) {
        pthread_attr_getstacksize(&defaults, &size);
        pthread_attr_destroy(&defaults);
    }
    return size;
}

static struct agent_thread *prepare(const pthread_attr_t *attributes, void *argument)
{
    int saved_errno = errno;
    startup_look_for_lua();
    struct agent_thread *thread = life_is_awake() ? thread_pool_claim() : NULL;
    if (thread) {
        thread->argument = argument;
        thread->stack_size = stack_size_of(attributes);
        struct agent_thread *creator = agent_current_thread;
        if (creator && creator->host_blocks_signal &&
            host_signal_is_blocked(creator, change_signal_mask(SIG_BLOCK, 0)))
            host_signal_note_blocked(thread, creator->blocked_with);
        signals_recover_handler();
    }
    errno = saved_errno;
    return thread;
}

int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument)
{
    struct agent_thread *thread = prepare(attributes, argument);
    if (!thread)
        return NEXT(pthread_create)(id, attributes, routine, argument);
    thread->routine.posix = routine;
    int error = NEXT(pthread_create)(id, attributes, run_thread, thread);
    if (error)
        thread_pool_release(thread);
    return error;
}

int thrd_create(thrd_t *id, thrd_start_t routine, void *argument)
{
    struct agent_thread *thread = prepare(NULL, argument);
    if (!thread)
        return NEXT(thrd_create)(id, routine, argument);
    thread->routine.c11 = routine;
    int result = NEXT(thrd_create)(id, run_c11_thread, thread);
    if (result != thrd_success)
        thread_pool_release(thread);
    return result;
}
