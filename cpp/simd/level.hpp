// The instruction sets that the kernels are built for, and the choice between them.
//
// A kernel is declared in its header as `template <simd::Level> R name(args)`. Its source file,
// under kernels/, is compiled once for each level and ends with SHORTLIST_INSTANTIATE(name).
// Other code calls SHORTLIST_DISPATCH(name)(args).
#pragma once

#include <array>
#include <atomic>
#include <string>
#include <string_view>
#include <vector>

namespace shortlist::simd {

#if defined(__x86_64__)
enum class Level { baseline, avx2, avx512 };
inline constexpr std::array<std::string_view, 3> kLevelNames{"baseline", "avx2", "avx512"};
#define SHORTLIST_DISPATCH(name)                                    \
  ::shortlist::simd::pick(name<::shortlist::simd::Level::baseline>, \
                          name<::shortlist::simd::Level::avx2>,     \
                          name<::shortlist::simd::Level::avx512>)
#else
enum class Level { baseline, dotprod };
inline constexpr std::array<std::string_view, 2> kLevelNames{"neon", "neon-dotprod"};
#define SHORTLIST_DISPATCH(name)                                    \
  ::shortlist::simd::pick(name<::shortlist::simd::Level::baseline>, \
                          name<::shortlist::simd::Level::dotprod>)
#endif

extern std::atomic<Level> active_level;

template <class Function, class... Wider>
Function* pick(Function* baseline, Wider*... wider) {
  const std::array<Function*, kLevelNames.size()> versions{baseline, wider...};
  return versions[static_cast<size_t>(active_level.load(std::memory_order_relaxed))];
}

// The names of the levels that this CPU can run, lowest first.
std::vector<std::string> supported_levels();

std::string active_level_name();

// Use the named level, or the widest below it that this CPU can run.
void limit_level(std::string_view name);

}  // namespace shortlist::simd
