// Built-ins that llvm-spirv cannot translate as clang declares them: it aborts on fence flags
// that are not constant, and on a compare-exchange of floats. The labels keep it from knowing
// these definitions by their names.

#define __KD_BUILT_IN __attribute__((overloadable, convergent))
// Earlier versions have no `static`, but `inline` alone keeps a definition to its own source too.
#if __OPENCL_C_VERSION__ >= 120
#define __KD_STATIC static inline
#else
#define __KD_STATIC inline
#endif
#define __KD_REPLACE(label, ...) \
    __KD_STATIC __KD_BUILT_IN __VA_ARGS__ __asm__("katydid." label); \
    __KD_STATIC __KD_BUILT_IN __VA_ARGS__

// SPIR-V's scopes, and its orders on local and global memory.
enum { __KD_SYSTEM, __KD_DEVICE, __KD_WORK_GROUP, __KD_SUB_GROUP };
enum { __KD_ACQ_REL = 0x308, __KD_SEQ_CST = 0x310 };
__KD_BUILT_IN void __spirv_ControlBarrier(int, int, int);
__KD_BUILT_IN void __spirv_MemoryBarrier(int, int);
#define __KD_WORK_GROUP_WAIT(scope) __spirv_ControlBarrier(__KD_WORK_GROUP, scope, __KD_ACQ_REL)
#define __KD_SUB_GROUP_WAIT(scope) __spirv_ControlBarrier(__KD_SUB_GROUP, scope, __KD_ACQ_REL)
#define __KD_ACQ_REL_FENCE(scope) __spirv_MemoryBarrier(scope, __KD_ACQ_REL)
#define __KD_SEQ_CST_FENCE(scope) __spirv_MemoryBarrier(scope, __KD_SEQ_CST)

// The chip's barriers and fences order all memory alike, so the flags change nothing.
#define __KD_UNSCOPED(name, call) \
    __KD_REPLACE(#name, void name(cl_mem_fence_flags __flags)) { call(__KD_WORK_GROUP); }
__KD_UNSCOPED(barrier, __KD_WORK_GROUP_WAIT)
__KD_UNSCOPED(sub_group_barrier, __KD_SUB_GROUP_WAIT)
__KD_UNSCOPED(mem_fence, __KD_ACQ_REL_FENCE)
__KD_UNSCOPED(read_mem_fence, __KD_ACQ_REL_FENCE)
__KD_UNSCOPED(write_mem_fence, __KD_ACQ_REL_FENCE)

#if __OPENCL_C_VERSION__ >= 200
#define __KD_AT_SCOPE(call) \
    switch ((int)__scope) { \
    case __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES: call(__KD_SYSTEM); break; \
    case __OPENCL_MEMORY_SCOPE_DEVICE: call(__KD_DEVICE); break; \
    default: call(__KD_WORK_GROUP); \
    }
#define __KD_SCOPED(name, call) \
    __KD_REPLACE(#name ".scoped", void name(cl_mem_fence_flags __flags, memory_scope __scope)) { \
        __KD_AT_SCOPE(call) \
    }
__KD_UNSCOPED(work_group_barrier, __KD_WORK_GROUP_WAIT)
__KD_SCOPED(work_group_barrier, __KD_WORK_GROUP_WAIT)
__KD_SCOPED(sub_group_barrier, __KD_SUB_GROUP_WAIT)

__KD_REPLACE("fence", void atomic_work_item_fence(
    cl_mem_fence_flags __flags, memory_order __order, memory_scope __scope)) {
    if (__order == __ATOMIC_SEQ_CST) {
        __KD_AT_SCOPE(__KD_SEQ_CST_FENCE)
    } else if (__order != __ATOMIC_RELAXED) {
        __KD_AT_SCOPE(__KD_ACQ_REL_FENCE)
    }
}

// `parameters` and `arguments` are the optional orders and scope, in parentheses.
#define __KD_LIST(...) __VA_ARGS__
#define __KD_SIGNATURE(name, type, parameters) \
    bool name(volatile atomic_##type *__object, type *__expected, \
              type __desired __KD_LIST parameters)
// Declaring a name hides clang's overloads of it, so those on integers are declared again.
#define __KD_EXCHANGE(name, form, type, bits, parameters, arguments) \
    __KD_BUILT_IN __KD_SIGNATURE(name, bits, parameters); \
    __KD_BUILT_IN __KD_SIGNATURE(name, u##bits, parameters); \
    __KD_REPLACE(#name form #type, __KD_SIGNATURE(name, type, parameters)) { \
        return name((volatile atomic_##bits *)__object, (bits *)__expected, \
                    as_##bits(__desired) __KD_LIST arguments); \
    }
#define __KD_EXCHANGES(name, form, parameters, arguments) \
    __KD_EXCHANGE(name, form, float, int, parameters, arguments) \
    __KD_EXCHANGE(name, form, double, long, parameters, arguments)
#define __KD_ORDERS , memory_order __success, memory_order __failure
#define __KD_EXCHANGE_FORMS(name) \
    __KD_EXCHANGES(name, ".", (), ()) \
    __KD_EXCHANGES(name##_explicit, ".", (__KD_ORDERS), (, __success, __failure)) \
    __KD_EXCHANGES(name##_explicit, ".scoped.", (__KD_ORDERS, memory_scope __scope), \
                   (, __success, __failure, __scope))
__KD_EXCHANGE_FORMS(atomic_compare_exchange_strong)
__KD_EXCHANGE_FORMS(atomic_compare_exchange_weak)
#endif
#line 1
