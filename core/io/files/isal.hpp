#pragma once

namespace gpuimg {

#ifdef __x86_64__
[[gnu::target("avx")]] inline void clear_upper_halves() { __builtin_ia32_vzeroupper(); }
#endif

// Wraps every call that makes ISA-L work. That leaves the upper halves of the vector registers in
// use, and until they are cleared, an Intel core runs some ordinary code several times slower.
template <class Result>
Result after_isal(Result result) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx")) clear_upper_halves();
#endif
  return result;
}

}  // namespace gpuimg
