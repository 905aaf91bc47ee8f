#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "filter.h"
#include "host.h"

static void *work_in_thread(void *unused)
{
    call_for(new_vm(), "work", 0.15);
    return unused;
}

/* Whatever writes to an old number, or closes it, hits one of the host's files. */
void scenario_closed_descriptors(void)
{
    enum {
        FILES = 64
    };
    work(0.05);
    int lowest = open("/dev/null", O_RDONLY);
    for (int descriptor = STDERR_FILENO + 1; descriptor < 1024; descriptor++)
        close(descriptor);
    int files[FILES];
    for (int i = 0; i < FILES; i++)
        files[i] = open(".", O_TMPFILE | O_RDWR, S_IRUSR | S_IWUSR);
    pthread_join(start_thread(work_in_thread, NULL, 0), NULL);
    work(0.15);
    int untouched = 0;
    for (int i = 0; i < FILES; i++) {
        struct stat status;
        untouched += fstat(files[i], &status) == 0 && status.st_size == 0 && files[i] == files[0] + i;
    }
    printf("lowest %d, untouched %d\n", lowest, untouched);
}

void scenario_no_descriptors(void)
{
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){8, 8}) == 0);
    int opened = 0;
    while (open("/dev/null", O_RDONLY) >= 0)
        opened++;
    pthread_join(start_thread(work_in_thread, NULL, 0), NULL);
    work(0.15);
    printf("opened %d\n", opened);
}

void scenario_own_filter(void)
{
    work(0.1);
    REQUIRE(forbid_call("perf_event_open", "kill") && forbid_call("process_vm_readv", "kill"));
    pthread_join(start_thread(work_in_thread, NULL, 0), NULL);
    work(0.1);
}
