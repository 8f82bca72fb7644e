// Built-ins that llvm-spirv cannot translate as clang declares them: it aborts on fence flags
// that are not constant, and on a compare-exchange of floats. Declaring a name here hides clang's
// declarations of it. The labels keep the translator from knowing the functions by their names.

// Earlier versions have no `static`.
#if __OPENCL_C_VERSION__ >= 120
#define __KD_BUILT_IN __attribute__((overloadable, convergent))
#define __KD_REPLACE(label, ...) \
    static inline __KD_BUILT_IN __VA_ARGS__ __asm__("katydid." label); \
    static inline __KD_BUILT_IN __VA_ARGS__

// SPIR-V's scopes, and its orders on local and global memory.
enum { __KD_SYSTEM, __KD_DEVICE, __KD_WORK_GROUP, __KD_SUB_GROUP };
enum { __KD_ACQ_REL = 0x308, __KD_SEQ_CST = 0x310 };
__KD_BUILT_IN void __spirv_ControlBarrier(int, int, int);
__KD_BUILT_IN void __spirv_MemoryBarrier(int, int);

// The chip's barriers and fences order all memory alike, so the flags change nothing.
__KD_REPLACE("barrier", void barrier(cl_mem_fence_flags __flags)) {
    __spirv_ControlBarrier(__KD_WORK_GROUP, __KD_WORK_GROUP, __KD_ACQ_REL);
}
#define __KD_FENCE(name) \
    __KD_REPLACE(#name, void name(cl_mem_fence_flags __flags)) { \
        __spirv_MemoryBarrier(__KD_WORK_GROUP, __KD_ACQ_REL); \
    }
__KD_FENCE(mem_fence)
__KD_FENCE(read_mem_fence)
__KD_FENCE(write_mem_fence)

#if __OPENCL_C_VERSION__ >= 200
#define __KD_AT_SCOPE(call) \
    switch ((int)__scope) { \
    case __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES: call(__KD_SYSTEM); break; \
    case __OPENCL_MEMORY_SCOPE_DEVICE: call(__KD_DEVICE); break; \
    default: call(__KD_WORK_GROUP); \
    }

#define __KD_SEQ_CST_FENCE(scope) __spirv_MemoryBarrier(scope, __KD_SEQ_CST)
#define __KD_ACQ_REL_FENCE(scope) __spirv_MemoryBarrier(scope, __KD_ACQ_REL)
__KD_REPLACE("fence", void atomic_work_item_fence(
    cl_mem_fence_flags __flags, memory_order __order, memory_scope __scope)) {
    if (__order == __ATOMIC_SEQ_CST) {
        __KD_AT_SCOPE(__KD_SEQ_CST_FENCE)
    } else if (__order != __ATOMIC_RELAXED) {
        __KD_AT_SCOPE(__KD_ACQ_REL_FENCE)
    }
}

#define __KD_WORK_GROUP_BARRIER(scope) \
    __spirv_ControlBarrier(__KD_WORK_GROUP, scope, __KD_ACQ_REL)
#define __KD_SUB_GROUP_BARRIER(scope) \
    __spirv_ControlBarrier(__KD_SUB_GROUP, scope, __KD_ACQ_REL)
#define __KD_BARRIERS(name, wait) \
    __KD_REPLACE(#name, void name(cl_mem_fence_flags __flags)) { wait(__KD_WORK_GROUP); } \
    __KD_REPLACE(#name ".scoped", void name(cl_mem_fence_flags __flags, memory_scope __scope)) { \
        __KD_AT_SCOPE(wait) \
    }
__KD_BARRIERS(work_group_barrier, __KD_WORK_GROUP_BARRIER)
__KD_BARRIERS(sub_group_barrier, __KD_SUB_GROUP_BARRIER)

// `parameters` and `arguments` are the optional orders and scope, in parentheses.
#define __KD_LIST(...) __VA_ARGS__
#define __KD_EXCHANGE(name, type, parameters) \
    bool name(volatile atomic_##type *__object, type *__expected, \
              type __desired __KD_LIST parameters)
#define __KD_EXCHANGE_BITS(name, form, type, bits, parameters, arguments) \
    __KD_BUILT_IN __KD_EXCHANGE(name, bits, parameters); \
    __KD_BUILT_IN __KD_EXCHANGE(name, u##bits, parameters); \
    __KD_REPLACE(#name form #type, __KD_EXCHANGE(name, type, parameters)) { \
        return name((volatile atomic_##bits *)__object, (bits *)__expected, \
                    as_##bits(__desired) __KD_LIST arguments); \
    }
#define __KD_EXCHANGES(name, form, parameters, arguments) \
    __KD_EXCHANGE_BITS(name, form, float, int, parameters, arguments) \
    __KD_EXCHANGE_BITS(name, form, double, long, parameters, arguments)
#define __KD_ORDERS , memory_order __success, memory_order __failure
#define __KD_EXCHANGE_FORMS(name) \
    __KD_EXCHANGES(name, ".", (), ()) \
    __KD_EXCHANGES(name##_explicit, ".", (__KD_ORDERS), (, __success, __failure)) \
    __KD_EXCHANGES(name##_explicit, ".scoped.", (__KD_ORDERS, memory_scope __scope), \
                (, __success, __failure, __scope))
__KD_EXCHANGE_FORMS(atomic_compare_exchange_strong)
__KD_EXCHANGE_FORMS(atomic_compare_exchange_weak)
#endif
#endif
#line 1
