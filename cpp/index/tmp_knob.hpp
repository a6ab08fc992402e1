#pragma once
#include <cstdlib>
#include <map>
#include <string>
inline std::map<std::string, float>& knobs() {
  static std::map<std::string, float> m;
  return m;
}
inline float& knob_ref(const char* n, float d) {
  auto [it, fresh] = knobs().try_emplace(n, d);
  if (fresh)
    if (auto* e = getenv(n)) it->second = atof(e);
  return it->second;
}
#define KNOB(n, d)                     \
  ([]() -> float {                     \
    static float& v = knob_ref(#n, d); \
    return v;                          \
  }())
inline double stats_[16];
#define STAT(i, v) (stats_[i] += (v))
#ifdef __x86_64__
inline thread_local unsigned long long tick_;
#define LAP(i) if (KNOB(T, 0)) { auto n_ = __builtin_ia32_rdtsc(); if (i) stats_[i] += n_ - tick_; tick_ = n_; }
#else
#define LAP(i)
#endif
