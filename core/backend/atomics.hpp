#pragma once

#include <atomic>
#include <type_traits>

#include "core/base/index.hpp"

// Whole numbers that all threads of one step share, on either back end. Nothing else is ordered by
// them, and a load may be a little out of date.
namespace gpuimg {

template <class T>
GPUIMG_HOST_DEVICE T load_shared(T* shared) {
#ifdef __CUDA_ARCH__
  return *static_cast<volatile T*>(shared);
#else
  return std::atomic_ref(*shared).load(std::memory_order_relaxed);
#endif
}

template <class T>
GPUIMG_HOST_DEVICE void store_shared(T* shared, T value) {
#ifdef __CUDA_ARCH__
  *static_cast<volatile T*>(shared) = value;
#else
  std::atomic_ref(*shared).store(value, std::memory_order_relaxed);
#endif
}

// These two return the value before.
template <class T>
GPUIMG_HOST_DEVICE T add_to(T* shared, T value) {
#ifdef __CUDA_ARCH__
  return atomicAdd(shared, value);
#else
  return std::atomic_ref(*shared).fetch_add(value, std::memory_order_relaxed);
#endif
}

template <class T>
GPUIMG_HOST_DEVICE T lower_to(T* shared, T value) {
#ifdef __CUDA_ARCH__
  return atomicMin(shared, value);
#else
  T seen = load_shared(shared);
  while (seen > value &&
         !std::atomic_ref(*shared).compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
  }
  return seen;
#endif
}

// Most threads find that these two have nothing to change, and only read.
template <class T>
GPUIMG_HOST_DEVICE void raise_to(T* shared, std::type_identity_t<T> value) {
#ifdef __CUDA_ARCH__
  if (*shared < value) atomicMax(shared, value);
#else
  T seen = load_shared(shared);
  while (seen < value &&
         !std::atomic_ref(*shared).compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
  }
#endif
}

template <class T>
GPUIMG_HOST_DEVICE void set_bits(T* shared, T bits) {
  if ((load_shared(shared) & bits) == bits) return;
#ifdef __CUDA_ARCH__
  atomicOr(shared, bits);
#else
  std::atomic_ref(*shared).fetch_or(bits, std::memory_order_relaxed);
#endif
}

}  // namespace gpuimg
