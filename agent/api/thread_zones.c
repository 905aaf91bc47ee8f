/* The C API's zones. */
#include <pthread.h>

#include "agent/instruments/zone_push.h"
#include "agent/sampler/own_zones.h"
#include "ljprof/ljprof.h"

static pthread_key_t cleanup_key;
static bool has_cleanup_key;

static void free_zones(void *zones)
{
    zone_stack_deinit(zones);
}

static void create_cleanup_key(void)
{
    has_cleanup_key = pthread_key_create(&cleanup_key, free_zones) == 0;
}

static __attribute__((noinline)) void free_zones_with_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_cleanup_key);
    if (has_cleanup_key)
        pthread_setspecific(cleanup_key, &thread_zones);
}

void ljprof_zone_push(const char *name)
{
    if (!thread_zones.capacity)
        free_zones_with_thread();
    if (!name)
        name = "";
    zone_stack_push(&thread_zones, name, strlen(name));
}

void ljprof_zone_pop(void)
{
    zone_stack_pop(&thread_zones, NULL);
}
