// Included before anything else of Stan's, to start every array in its autodiff arena on a 64-byte boundary.
// Eigen rounds differently at different offsets, so without this one seed would not give one result.
#pragma once
#include <stan/math/prim/meta.hpp>

#define stack_alloc unaligned_stack_alloc
#include <stan/math/memory/stack_alloc.hpp>
#undef stack_alloc

namespace stan::math {

struct stack_alloc : unaligned_stack_alloc {
  template <typename T>
  T* alloc_array(size_t count) {
    // Whole words, since Stan does not pad a request that opens a new block.
    const auto address = reinterpret_cast<uintptr_t>(alloc((count * sizeof(T) + 63) & ~size_t(7)));
    return reinterpret_cast<T*>((address + 63) & ~uintptr_t(63));
  }
};

}  // namespace stan::math
