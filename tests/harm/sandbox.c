/* harm_sandbox kill|deny|absent CALL COMMAND...: runs the command under a seccomp filter, as a service
 * manager does.
 */
#include <stdio.h>
#include <unistd.h>

#include "filter.h"

int main(int count, char **words)
{
    if (count > 3 && forbid_call(words[2], words[1]))
        execvp(words[3], words + 3);
    perror("harm_sandbox");
    return 1;
}
