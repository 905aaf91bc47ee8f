#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "host.h"

static int count_module(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)info;
    (void)size;
    ++*(int *)count;
    return 0;
}

static void *load_and_unload(void *failures)
{
    for (int i = 0; i < 1000; i++) {
        void *plugin = dlopen(host_words[2], RTLD_NOW);
        int (*compute)(int) = plugin ? (int (*)(int))dlsym(plugin, "plugin_compute") : NULL;
        int modules = 0;
        dl_iterate_phdr(count_module, &modules);
        *(int *)failures += !compute || compute(20000) != 20000 || dlclose(plugin) != 0 || dlerror();
    }
    return NULL;
}

void scenario_loader_storm(void)
{
    int failures[2] = {0};
    pthread_t thread = start_thread(load_and_unload, &failures[0], 0);
    work(0.2);
    load_and_unload(&failures[1]);
    pthread_join(thread, NULL);
    printf("failures %d, still loaded %d\n", failures[0] + failures[1],
           dlopen(host_words[2], RTLD_NOW | RTLD_NOLOAD) != NULL);
}

static void *churn(void *sum)
{
    enum {
        BLOCKS = 256
    };
    unsigned char *blocks[BLOCKS] = {0};
    for (unsigned i = 0; i < 1000000; i++) {
        unsigned hash = i * 2654435761U;
        unsigned char **block = &blocks[hash >> 24];
        *(unsigned *)sum += *block ? **block : 0;
        free(*block);
        *block = malloc(1 + hash % (i % 1000 ? 4000 : 400000));
        **block = (unsigned char)i;
    }
    for (int i = 0; i < BLOCKS; i++)
        free(blocks[i]);
    return NULL;
}

void scenario_malloc_storm(void)
{
    unsigned sums[2] = {0};
    pthread_t thread = start_thread(churn, &sums[0], 0);
    churn(&sums[1]);
    work(0.2);
    pthread_join(thread, NULL);
    printf("sums %u %u\n", sums[0], sums[1]);
}
