int plugin_compute(int rounds);

int plugin_compute(int rounds)
{
    volatile int count = 0;
    while (count < rounds)
        count = count + 1;
    return count;
}
