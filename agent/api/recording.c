/* The C API's start, stop and counters. */
#include <errno.h>
#include <stdio.h>

#include "agent/api/writer_pump.h"
#include "agent/instruments/host_lua.h"
#include "agent/instruments/instruments.h"
#include "agent/instruments/safe_point.h"
#include "agent/lifecycle/control.h"
#include "agent/state/counters.h"
#include "agent/state/process.h"
#include "contract/option_text.h"
#include "inspect/layout/check_options.h"

_Static_assert((int)LJPROF_STATE_COUNT == (int)VM_STATE_COUNT, "the API numbers states as captures do");
_Static_assert(sizeof(struct ljprof_error) == sizeof(struct option_error), "a message is copied whole");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct recording_options chosen; /* too large for a fiber's stack */
static struct writer_pump pump;

static void reset_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    writer_pump_abandon(&pump);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

static bool refuse(struct option_error *error, const char *text)
{
    snprintf(error->text, sizeof error->text, "%s", text);
    return false;
}

static bool begin_call(struct option_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (writer_pump_is_this_thread())
        return refuse(error, "a writer callback cannot start or stop a recording: do it on another thread");
    pthread_mutex_lock(&lock);
    return true;
}

static bool conclude(bool succeeded, const struct option_error *cause, struct ljprof_error *error)
{
    if (error)
        snprintf(error->message, sizeof error->message, "%s", succeeded ? "" : cause->text);
    return succeeded;
}

static bool set_option(const char *item, struct option_error *error)
{
    int length = (int)strcspn(item, "=");
    char name[64];
    snprintf(name, sizeof name, "%.*s", length, item);
    const struct recording_option *option = recording_option_find(name);
    if (!option) {
        snprintf(error->text, sizeof error->text, "there is no option '%s': see 'ljprof record --help'",
                 name);
        return false;
    }
    if (strcmp(option->name, "paused") == 0)
        return refuse(error,
                      "start does not take the option paused: call it when the recording should begin");
    const char *implied = option->kind == RECORDING_FLAG ? "1" : "";
    return recording_option_set(&chosen, option, name, item[length] ? item + length + 1 : implied, error);
}

static bool choose_options(const char *const *items, struct option_error *error)
{
    if (!agent_default_options(&chosen, error))
        return false;
    chosen.paused = false;
    for (; items && *items; items++)
        if (!set_option(*items, error))
            return false;
    return recording_options_check(&chosen, error);
}

static bool start_with_pump(ljprof_writer writer, void *context, struct option_error *error)
{
    if (chosen.rotate_milliseconds)
        return refuse(error, "rotate writes files, so it does not go with a writer: leave one of them out");
    int descriptor = writer_pump_start(&pump, writer, context);
    if (descriptor < 0) {
        snprintf(error->text, sizeof error->text, "the writer's thread cannot be started: %s",
                 strerror(errno));
        return false;
    }
    bool started = agent_start(&chosen, descriptor, error);
    close(descriptor);
    if (!started)
        writer_pump_finish(&pump);
    return started;
}

static bool start(const char *const *items, ljprof_writer writer, void *context, struct option_error *error)
{
    if (!choose_options(items, error))
        return false;
    const struct session *session = current_session();
    if (pump.is_running && session && session->origin == ORIGIN_API && session->epoch)
        return refuse(error, "already recording: stop that first");
    /* The previous recording may have ended by itself, at its duration. */
    writer_pump_finish(&pump);
    return writer ? start_with_pump(writer, context, error) : agent_start(&chosen, -1, error);
}

static bool start_locked(const char *const *items, ljprof_writer writer, void *context,
                         struct ljprof_error *error)
{
    struct option_error cause;
    if (!begin_call(&cause))
        return conclude(false, &cause, error);
    bool started = start(items, writer, context, &cause);
    instruments_update();
    pthread_mutex_unlock(&lock);
    return conclude(started, &cause, error);
}

bool ljprof_start(const char *const *options, struct ljprof_error *error)
{
    return start_locked(options, NULL, NULL, error);
}

bool ljprof_start_with_writer(const char *const *options, ljprof_writer writer, void *context,
                              struct ljprof_error *error)
{
    if (!writer)
        return conclude(false, &(struct option_error){"the writer is NULL: pass one, or use ljprof_start"},
                        error);
    return start_locked(options, writer, context, error);
}

bool ljprof_stop(struct ljprof_error *error)
{
    struct option_error cause;
    if (!begin_call(&cause))
        return conclude(false, &cause, error);
    bool stopped = agent_stop(&cause);
    instruments_update();
    bool recorder_is_gone =
        stopped || !current_session() || current_session()->recorder_state == RECORDER_ABSENT;
    if (recorder_is_gone && !writer_pump_finish(&pump) && stopped)
        stopped = refuse(&cause, "the writer refused a part of the capture; recording has stopped");
    pthread_mutex_unlock(&lock);
    return conclude(stopped, &cause, error);
}

bool ljprof_add_vm(struct lua_State *state, struct ljprof_error *error)
{
    agent_find_builds();
    struct host_lua *lua = host_lua_of_state(state);
    if (lua)
        safe_point_visit(lua, state);
    return conclude(lua != NULL,
                    &(struct option_error){"ljprof cannot read this VM: 'ljprof doctor' says why"}, error);
}

void ljprof_get_counters(struct ljprof_counters *out)
{
    counters_read(out);
}
