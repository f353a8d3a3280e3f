/* Everything that is specific to x86-64: the cycle counter, the CRC instruction, the floating-point
 * traps, the shim's stubs and the ELF relocations that can point at them. A port starts and ends
 * here. */
#pragma once

#ifndef __x86_64__
#error "mpiprof runs on x86-64 only so far; arch/arch.h is the file to port"
#endif

#include <cpuid.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <unwind.h>

/* The kernel's name for the counter, which it uses only if all cores agree on it. */
#define ARCH_CLOCKSOURCE "tsc"

static inline int64_t arch_counter(void)
{
    return (int64_t)__builtin_ia32_rdtsc();
}

/* The same, but not before earlier instructions have finished. */
static inline int64_t arch_counter_in_order(void)
{
    __builtin_ia32_lfence();
    return arch_counter();
}

static inline bool arch_counter_is_invariant(void)
{
    unsigned a, b, c, d;
    return __get_cpuid(0x80000007, &a, &b, &c, &d) && (d & 1U << 8);
}

/* Claims a cache line somewhat past `at` for writing. It never faults. */
static inline void arch_prefetch_ahead(const void *at)
{
    __asm__("prefetchw 384(%0)" : : "r"(at));
}

#define ARCH_CRC_TARGET __attribute__((target("sse4.2")))

static inline bool arch_has_crc(void)
{
    __builtin_cpu_init();
    return __builtin_cpu_supports("sse4.2");
}

ARCH_CRC_TARGET static inline uint32_t arch_crc_word(uint32_t crc, uint64_t word)
{
    return (uint32_t)__builtin_ia32_crc32di(crc, word);
}

struct arch_float_state {
    uint32_t x87[7], sse;
};

/* Programs switch floating-point traps on, and new threads inherit them. This is feholdexcept
 * without libm. */
static inline struct arch_float_state arch_hold_float_traps(void)
{
    struct arch_float_state state = {.sse = __builtin_ia32_stmxcsr()};
    __asm__ volatile("fnstenv %0" : "=m"(state.x87) : : "memory"); /* which masks them too */
    __builtin_ia32_ldmxcsr(0x1f80);
    return state;
}

static inline void arch_restore_float_traps(const struct arch_float_state *state)
{
    __asm__ volatile("fldenv %0" : : "m"(state->x87) : "memory");
    __builtin_ia32_ldmxcsr(state->sse);
}

/* A call pushes its return address just below the caller's stack pointer. A port where no such
 * place is fixed leaves this out. */
#define ARCH_RETURN_SLOT(frame) ((void *const *)(frame)-1)

struct arch_frame_search {
    const void *frame;
    void *return_address;
};

static inline _Unwind_Reason_Code arch_match_frame(struct _Unwind_Context *context, void *data)
{
    struct arch_frame_search *search = data;
    uintptr_t frame = _Unwind_GetCFA(context);
    if (frame == (uintptr_t)search->frame)
        search->return_address = (void *)_Unwind_GetIP(context);
    return frame < (uintptr_t)search->frame ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* arch_return_address on any processor, at the price of unwinding. NULL if there is no such call.
 */
static inline void *arch_unwind_to_return_address(const void *frame)
{
    struct arch_frame_search search = {frame, NULL};
    _Unwind_Backtrace(arch_match_frame, &search);
    return search.return_address;
}

/* Where a call that this thread is inside will return to, given the caller's stack pointer before
 * that call. */
static inline void *arch_return_address(const void *frame)
{
#ifdef ARCH_RETURN_SLOT
    return *ARCH_RETURN_SLOT(frame);
#else
    return arch_unwind_to_return_address(frame);
#endif
}

/* Whether this code seems to call `function` directly, or to end in a jump to it. */
static inline bool arch_calls(const uint8_t *code, size_t size, const void *function)
{
    enum { CALL = 0xe8, JUMP = 0xe9, SHORT_JUMP = 0xeb };
    for (size_t at = 0; at + 2 <= size; at++) {
        int32_t distance = 0;
        size_t length = code[at] == CALL || code[at] == JUMP ? 5 : 2;
        if (length == 5 && at + length <= size)
            __builtin_memcpy(&distance, code + at + 1, sizeof distance);
        else if (code[at] == SHORT_JUMP)
            distance = code[at + 1] - (code[at + 1] & 0x80 ? 0x100 : 0);
        if (distance && code + at + length + distance == function)
            return true;
    }
    return false;
}

/* Whether a relocation stores a symbol's address where code can test it. */
#define ARCH_RELOCATES_ADDRESS(type) ((type) == R_X86_64_GLOB_DAT || (type) == R_X86_64_64)

/* clang-format off */

/* Assembly for an exported function `name` that jumps through the pointer at `slot`. It touches no
 * argument and leaves the caller's return address in place. While the slot points at
 * ARCH_BINDER's function, that learns from r11 which slot it is. */
#define ARCH_STUB(name, slot)              \
    ".pushsection .text\n"                 \
    ".globl " name "\n"                    \
    ".type " name ", @function\n"          \
    ".p2align 4\n"                         \
    name ":\n"                             \
    ".cfi_startproc\n"                     \
    "    lea " slot "(%rip), %r11\n"       \
    "    jmp *(%r11)\n"                    \
    ".cfi_endproc\n"                       \
    ".size " name ", . - " name "\n"       \
    ".popsection\n"

/* Assembly for a hidden function `name` that calls `void *resolve(slot, return_address)` and jumps
 * to the result with the original arguments. No function that we export takes a floating-point one.
 */
#define ARCH_BINDER(name, resolve)                        \
    ".pushsection .text\n"                                \
    ".globl " name "\n"                                   \
    ".hidden " name "\n"                                  \
    ".type " name ", @function\n"                         \
    name ":\n"                                            \
    ".cfi_startproc\n"                                    \
    ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax\n"    \
    "    push %\\register\n"                              \
    "    .cfi_adjust_cfa_offset 8\n"                      \
    ".endr\n"                                             \
    "    mov %r11, %rdi\n"                                \
    "    mov 56(%rsp), %rsi\n"                            \
    "    call " resolve "\n"                              \
    "    mov %rax, %r11\n"                                \
    ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi\n"    \
    "    pop %\\register\n"                               \
    "    .cfi_adjust_cfa_offset -8\n"                     \
    ".endr\n"                                             \
    "    jmp *%r11\n"                                     \
    ".cfi_endproc\n"                                      \
    ".size " name ", . - " name "\n"                      \
    ".popsection\n"

/* clang-format on */
