#include "agent/interpose/upgrade.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "agent/lifecycle/identity.h"
#include "agent/lifecycle/life.h"
#include "agent/lifecycle/sessions.h"
#include "agent/state/process.h"
#include "contract/session_segment.h"

enum {
    ADDED_VARIABLES = 3
};

static bool has_name(const char *variable, const char *name)
{
    return strncmp(variable, name, strlen(name)) == 0 && variable[strlen(name)] == '=';
}

static const char *value_of(char *const *environment, const char *name)
{
    for (; environment && *environment; environment++)
        if (has_name(*environment, name))
            return *environment + strlen(name) + 1;
    return "";
}

static size_t count_of(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return count;
}

static bool is_same_file(const struct stat *one, const char *path)
{
    struct stat other;
    return path && stat(path, &other) == 0 && other.st_dev == one->st_dev && other.st_ino == one->st_ino;
}

/* An upgrade puts the new executable at the path that the running one was loaded from. */
static bool is_own_program(const char *path)
{
    struct stat program;
    return path && stat(path, &program) == 0 &&
           (is_same_file(&program, own_view.executable) ||
            is_same_file(&program, (const char *)getauxval(AT_EXECFN)) ||
            is_same_file(&program, "/proc/self/exe"));
}

static const char *library_name(void)
{
    const char *slash = strrchr(identity_library_path(), '/');
    return slash ? slash + 1 : identity_library_path();
}

size_t upgrade_room(const char *path, char *const *environment)
{
    if (!life_has_woken() || !startup_session() || !identity_is_preloaded())
        return 0;
    const char *preloads = value_of(environment, "LD_PRELOAD");
    bool keeps_agent = *value_of(environment, SESSION_VARIABLE) && strstr(preloads, library_name());
    if (keeps_agent || !is_own_program(path))
        return 0;
    return (count_of(environment) + ADDED_VARIABLES + 1) * sizeof(char *) +
           sizeof "LD_PRELOAD=: LD_LIBRARY_PATH=: " SESSION_VARIABLE "=" + SESSION_TOKEN_SIZE +
           strlen(preloads) + strlen(value_of(environment, "LD_LIBRARY_PATH")) +
           strlen(identity_library_path());
}

/* Writes NAME=OLD:ITEM at `text`, enters it in `variables`, and returns the end of the text. */
static char *set_variable(char **variables, char *text, const char *name, const char *old, const char *item,
                          size_t length)
{
    char *end = stpcpy(stpcpy(stpcpy(stpcpy(text, name), "="), old), *old ? ":" : "");
    end = mempcpy(end, item, length);
    *end = '\0';
    while (*variables && !has_name(*variables, name))
        variables++;
    *variables = text;
    return end + 1;
}

char *const *upgrade_environment(char *const *environment, void *room)
{
    size_t count = count_of(environment);
    char **variables = room;
    for (size_t i = 0; i <= count + ADDED_VARIABLES; i++)
        variables[i] = i < count ? environment[i] : NULL;
    char *text = (char *)&variables[count + ADDED_VARIABLES + 1];
    const char *token = startup_session_token();
    text = set_variable(variables, text, SESSION_VARIABLE, "", token, strlen(token));

    const char *preloads = value_of(environment, "LD_PRELOAD");
    const char *library = identity_library_path();
    if (strstr(preloads, library_name()))
        return variables;
    /* A path in LD_PRELOAD cannot contain a space, but one in LD_LIBRARY_PATH can. */
    if (strchr(library, ' ')) {
        text = set_variable(variables, text, "LD_LIBRARY_PATH", value_of(environment, "LD_LIBRARY_PATH"),
                            library, (size_t)(library_name() - library));
        library = library_name();
    }
    set_variable(variables, text, "LD_PRELOAD", preloads, library, strlen(library));
    return variables;
}
