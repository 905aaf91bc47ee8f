/* Uses the C API in the ways that test_c_api.py checks. */
#include <fcntl.h>
#include <ljprof/ljprof.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "host.h"

static const char BURN[] = "require('work').burn(0.2)";
static pthread_barrier_t barrier;

static void burn_in_zone(const char *zone)
{
    lua_State *state = open_vm();
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    ljprof_zone_push(zone);
    run_lua(state, BURN);
    ljprof_zone_pop();
    pthread_barrier_wait(&barrier);
    lua_close(state);
}

static void *work_and_stop(void *zone)
{
    burn_in_zone(zone);
    CHECK(ljprof_stop(NULL));
    return NULL;
}

static void *start_between_barriers(void *unused)
{
    pthread_barrier_wait(&barrier);
    CHECK(ljprof_start((const char *[]){"output=threads.data", "frequency=2000", NULL}, NULL));
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return unused;
}

static void threads(void)
{
    pthread_t worker, starter;
    pthread_barrier_init(&barrier, NULL, 3);
    pthread_create(&worker, NULL, work_and_stop, "worker");
    pthread_create(&starter, NULL, start_between_barriers, NULL);
    burn_in_zone("main");
    pthread_join(worker, NULL);
    pthread_join(starter, NULL);
    struct ljprof_counters counters;
    ljprof_get_counters(&counters);
    CHECK(counters.states[LJPROF_STATE_TRACE] > 100 &&
          counters.samples >= counters.states[LJPROF_STATE_TRACE]);
}

static int burn_in_c_zone(lua_State *state)
{
    char name[] = "C inside";
    ljprof_zone_push(name);
    memset(name, 'x', strlen(name));
    run_lua(state, BURN);
    ljprof_zone_pop();
    return 0;
}

static void zones(void)
{
    lua_State *state = open_vm();
    lua_register(state, "burn_in_c_zone", burn_in_c_zone);
    ljprof_zone_pop();
    ljprof_zone_push("C outside");
    CHECK(ljprof_start(NULL, NULL));
    run_lua(state, "require('ljprof').zone('Lua', burn_in_c_zone)");
    CHECK(ljprof_stop(NULL));
    lua_close(state);
}

static bool write_to_file(void *file, const void *bytes, size_t size)
{
    return fwrite(bytes, 1, size, file) == size;
}

static void writer(void)
{
    FILE *file = fopen("written", "w");
    struct ljprof_error error;
    CHECK(file && ljprof_start_with_writer(NULL, write_to_file, file, NULL));
    CHECK(!ljprof_start_with_writer(NULL, write_to_file, stderr, &error) && strstr(error.message, "already"));
    run_lua(open_vm(), BURN);
    CHECK(ljprof_stop(&error) && !error.message[0]);
    CHECK(fclose(file) == 0);
}

static bool stop_and_refuse(void *context, const void *bytes, size_t size)
{
    struct ljprof_error error;
    CHECK(!context && bytes && size && !ljprof_stop(&error));
    puts(error.message);
    return false;
}

static void failing_writer(void)
{
    struct ljprof_error error;
    CHECK(ljprof_start_with_writer(NULL, stop_and_refuse, NULL, NULL));
    CHECK(!ljprof_stop(&error));
    puts(error.message);
    CHECK(ljprof_start(NULL, NULL) && ljprof_stop(NULL));
}

static atomic_bool has_started;

/* Each child lives until this process has ended. */
static void *fork_children(void *unused)
{
    int life[2];
    CHECK(pipe(life) == 0);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 20 && !has_started; i++) {
        if (fork() == 0)
            _exit(close(life[1]) || read(life[0], life, 1));
        usleep(1000);
    }
    return unused;
}

static void writer_and_forks(void)
{
    FILE *file = fopen("written", "w");
    pthread_t forker;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&forker, NULL, fork_children, NULL);
    pthread_barrier_wait(&barrier);
    CHECK(file && ljprof_start_with_writer(NULL, write_to_file, file, NULL));
    has_started = true;
    pthread_join(forker, NULL);
    alarm(60);
    CHECK(ljprof_stop(NULL));
}

static void writer_and_closed_descriptors(void)
{
    FILE *sink = fmemopen(NULL, 1 << 20, "w");
    CHECK(sink && ljprof_start_with_writer(NULL, write_to_file, sink, NULL));
    closefrom(STDERR_FILENO + 1);
    int own = open("/proc/self/exe", O_RDONLY);
    ljprof_stop(NULL);
    printf("%ld bytes were read\n", (long)lseek(own, 0, SEEK_CUR));
}

static void *try_to_start(void *started)
{
    pthread_barrier_wait(&barrier);
    *(atomic_int *)started += ljprof_start(NULL, NULL);
    return NULL;
}

static void race(void)
{
    enum {
        COUNT = 8
    };
    pthread_t racers[COUNT];
    atomic_int started = 0;
    pthread_barrier_init(&barrier, NULL, COUNT);
    for (int i = 0; i < COUNT; i++)
        pthread_create(&racers[i], NULL, try_to_start, &started);
    for (int i = 0; i < COUNT; i++)
        pthread_join(racers[i], NULL);
    CHECK(ljprof_stop(NULL));
    printf("%d started\n", started);
}

static void add_vm(void)
{
    lua_State *state = open_vm();
    CHECK(ljprof_start((const char *[]){"mode=alloc", "alloc-interval=1000", NULL}, NULL));
    CHECK(ljprof_add_vm(state, NULL) && lua_gettop(state) == 0);
    run_lua(state, "local text = string.rep('x', 1e6)");
    CHECK(ljprof_stop(NULL));
    lua_close(state);
}

int main(int count, char **arguments)
{
    static const struct scene scenes[] = {{"threads", threads},
                                          {"zones", zones},
                                          {"writer", writer},
                                          {"failing-writer", failing_writer},
                                          {"race", race},
                                          {"add-vm", add_vm},
                                          {"writer-and-forks", writer_and_forks},
                                          {"writer-and-closed-descriptors", writer_and_closed_descriptors},
                                          {NULL, NULL}};
    (void)count;
    return play_scene(scenes, arguments);
}
