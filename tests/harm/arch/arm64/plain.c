#include "../../plain.h"

__asm__(".text\n"
        ".globl plain_c, plain_c_with_frame\n"
        ".type plain_c, %function\n"
        "plain_c: mov w0, #0x12000000\n"
        "1: subs w0, w0, #1\n b.ne 1b\n ret\n"
        ".size plain_c, . - plain_c\n"
        ".type plain_c_with_frame, %function\n"
        "plain_c_with_frame: stp xzr, x30, [sp, #-16]!\n mov x30, #0\n mov w0, #0x12000000\n"
        "1: subs w0, w0, #1\n b.ne 1b\n ldp x0, x30, [sp], #16\n ret\n"
        ".size plain_c_with_frame, . - plain_c_with_frame\n");
