#include "../../plain.h"

__asm__(".text\n"
        ".globl plain_c, plain_c_with_frame\n"
        ".type plain_c, @function\n"
        "plain_c: mov $300000000, %eax\n"
        "1: dec %eax\n jnz 1b\n ret\n"
        ".size plain_c, . - plain_c\n"
        ".type plain_c_with_frame, @function\n"
        "plain_c_with_frame: push $0\n mov $300000000, %eax\n"
        "1: dec %eax\n jnz 1b\n pop %rax\n ret\n"
        ".size plain_c_with_frame, . - plain_c_with_frame\n");
