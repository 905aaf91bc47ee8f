#pragma once

enum {
    DECODER_MAX_VM_BUILDS = 256
};

enum decode_result {
    DECODE_DONE,
    DECODE_NOT_MINE, /* such as RECORD_PROCESS and RECORD_THREAD */
    DECODE_DAMAGED   /* nothing of it was used */
};
