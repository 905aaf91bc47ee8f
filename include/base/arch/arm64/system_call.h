#pragma once

#include <stdint.h>

#define SYSTEM_CALL_INSTRUCTION UINT32_C(0xd4000001) /* svc #0 */
#define SYSTEM_CALL_SIZE sizeof(uint32_t)
