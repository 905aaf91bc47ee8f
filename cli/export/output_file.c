#include "cli/export/output_file.h"

#include "base/allocate.h"
#include "cli/capture/format.h"
#include "cli/options/command.h"
#include "cli/terminal/message.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int cannot_write(const char *path, int error)
{
    print_error("cannot write %s: %s: choose another place with -o", path, strerror(error));
    return EXIT_FAILED;
}

static bool is_capture(const char *path)
{
    char start[CAPTURE_MAGIC_SIZE];
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool found = read(descriptor, start, sizeof start) == sizeof start &&
                 memcmp(start, CAPTURE_MAGIC, sizeof start) == 0;
    close(descriptor);
    return found;
}

static mode_t new_file_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static FILE *open_temporary(struct output_file *output, mode_t mode)
{
    char *target = realpath(output->path, NULL);
    output->final_path = target ? target : copy_text(output->path);
    output->temporary_path = format_text("%s.XXXXXX", output->final_path);
    int descriptor = mkostemp(output->temporary_path, O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    fchmod(descriptor, mode);
    return fdopen(descriptor, "w");
}

bool is_standard_output(const char *path)
{
    return !path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

int output_file_open(struct output_file *output, const char *path)
{
    if (is_standard_output(path)) {
        *output = (struct output_file){.stream = stdout, .path = "standard output"};
        return EXIT_DONE;
    }
    *output = (struct output_file){.path = path};
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        output->stream = fopen(path, "we");
    } else if (exists && is_capture(path)) {
        print_error("%s is a capture, and writing there would destroy it: give -o another name", path);
        return EXIT_FAILED;
    } else {
        output->stream = open_temporary(output, exists ? old.st_mode & 0777 : new_file_mode());
    }
    if (output->stream)
        return EXIT_DONE;
    int status = cannot_write(path, errno);
    free(output->final_path);
    free(output->temporary_path);
    return status;
}

int output_file_close(struct output_file *output, int status)
{
    /* main() checks standard output. */
    if (output->stream == stdout)
        return status;
    bool failed = ferror(output->stream);
    if ((fclose(output->stream) != 0 || failed) && status == EXIT_DONE)
        status = cannot_write(output->path, errno);
    if (output->temporary_path) {
        if (status == EXIT_DONE && rename(output->temporary_path, output->final_path) != 0)
            status = cannot_write(output->path, errno);
        if (status != EXIT_DONE)
            unlink(output->temporary_path);
    }
    free(output->final_path);
    free(output->temporary_path);
    return status;
}
