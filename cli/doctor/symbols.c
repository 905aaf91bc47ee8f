/* Which sampled modules lack symbols, and where to get them. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/doctor/checks.h"
#include "cli/profile/profile.h"

enum {
    PACKAGE_SIZE = 256
};

/* The first line that a package manager prints, up to a colon. Returns false if it fails. */
static bool ask_for_package(const char *const *words, char package[PACKAGE_SIZE])
{
    int output = memfd_create("package", MFD_CLOEXEC);
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    ssize_t size = 0;
    if (output >= 0 && nowhere >= 0 && run_to_end((char *const *)words, output, nowhere) == 0)
        size = pread(output, package, PACKAGE_SIZE - 1, 0);
    if (output >= 0)
        close(output);
    if (nowhere >= 0)
        close(nowhere);
    package[size > 0 ? size : 0] = '\0';
    package[strcspn(package, ":,\n")] = '\0';
    return package[0] && !strchr(package, ' ');
}

/* Where /lib is a link into /usr, dpkg knows a file by one of its two paths only. */
static bool find_debian_package(const char *path, char package[PACKAGE_SIZE])
{
    const char *unmerged = strncmp(path, "/usr/", strlen("/usr/")) == 0 ? path + strlen("/usr") : path;
    return ask_for_package((const char *[]){"dpkg-query", "--search", path, NULL}, package) ||
           ask_for_package((const char *[]){"dpkg-query", "--search", unmerged, NULL}, package);
}

static void advise(json_t *check, const char *path)
{
    char package[PACKAGE_SIZE];
    char *symbols = NULL;
    if (find_debian_package(path, package)) {
        bool in_main_archive = strcmp(package, "libc6") == 0;
        symbols = format_text("%s-%s", package, in_main_archive ? "dbg" : "dbgsym");
        set_next_step(check, "sudo apt-get install %s%s", symbols,
                      in_main_archive ? "" : " (from your distribution's debug archive)");
    } else if (ask_for_package(
                   (const char *[]){"rpm", "--query", "--queryformat", "%{NAME}", "--file", path, NULL},
                   package)) {
        symbols = format_text("%s-debuginfo", package);
        set_next_step(check, "sudo dnf debuginfo-install %s", package);
    } else {
        set_next_step(check,
                      "build it without stripping, or put its debug file under /usr/lib/debug/.build-id");
    }
    json_object_set_new(check, "package", symbols ? json_string(symbols) : json_null());
    free(symbols);
}

static size_t count_nameless(const struct catalog *catalog, capture_id module)
{
    size_t count = 0;
    for (size_t id = 1; id < catalog->functions.count; id++) {
        const struct capture_function *function = &catalog->functions.items[id];
        count += function->kind == CAPTURE_FUNCTION_NATIVE && function->module == module &&
                 strstr(function->name, "+0x");
    }
    return count;
}

void check_symbols(json_t *checks, const struct profile *profile)
{
    const struct catalog *catalog = &profile->catalog;
    bool all_named = true;
    for (capture_id id = 1; id < catalog->modules.count; id++) {
        const char *path = catalog->modules.items[id].path;
        size_t nameless = count_nameless(catalog, id);
        /* Nothing can be installed for the vDSO. */
        if (!nameless || path[0] != '/')
            continue;
        all_named = false;
        json_t *check =
            add_check(checks, "symbols", CHECK_WARNING, "%s is stripped: %zu sampled C function%s no name",
                      path, nameless, nameless == 1 ? " has" : "s have");
        json_object_set_new(check, "path", json_string(path));
        advise(check, path);
    }
    if (all_named && profile->totals.weight)
        add_check(checks, "symbols", CHECK_OK, "every sampled C function has a name");
}
