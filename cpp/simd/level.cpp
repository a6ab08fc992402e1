#include "simd/level.hpp"

#include <algorithm>
#include <stdexcept>

#if defined(__aarch64__) && defined(__linux__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace shortlist::simd {
namespace {

Level widest_level() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2"))) {
    return Level::baseline;
  }
  const bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512ifma") &&
                      __builtin_cpu_supports("avx512vbmi") &&
                      __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vnni");
  return avx512 ? Level::avx512 : Level::avx2;
#elif defined(__linux__)
  return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? Level::dotprod : Level::baseline;
#elif defined(__APPLE__)
  return Level::dotprod;
#else
  return Level::baseline;
#endif
}

}  // namespace

std::atomic<Level> active_level{widest_level()};

std::vector<std::string> supported_levels() {
  return {kLevelNames.begin(), kLevelNames.begin() + static_cast<int>(widest_level()) + 1};
}

std::string active_level_name() {
  return std::string(kLevelNames[static_cast<size_t>(active_level.load())]);
}

void limit_level(std::string_view name) {
  const auto found =
      name == "baseline" ? kLevelNames.begin() : std::ranges::find(kLevelNames, name);
  if (found == kLevelNames.end()) {
    std::string message = "unknown SIMD level '" + std::string(name) + "'; choose from:";
    for (const auto known : kLevelNames) message.append(" ").append(known);
    throw std::invalid_argument(message);
  }
  active_level = std::min(static_cast<Level>(found - kLevelNames.begin()), widest_level());
}

}  // namespace shortlist::simd
