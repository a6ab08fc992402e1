// The engine's distances as faiss, hnswlib and annoy give them.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "bindings/common.hpp"

namespace shortlist::bindings {
namespace {

// Several floats have the same root. Taking the whole one among them, if there is one, gives rows
// of whole numbers their exact squared distances back.
float squared(float distance) {
  const float square = distance * distance, whole = square + 0x1p23f - 0x1p23f;
  return std::sqrt(whole) == distance ? whole : square;
}

// Defines a function that works in place. faiss pads with the largest float, not with infinity.
void define_score(py::module_& module, const char* name, auto score) {
  const auto translate = [score](Array<float> distances) {
    for (float& value : mutable_view(distances))
      value = std::clamp(score(value), -FLT_MAX, FLT_MAX);
  };
  module.def(name, translate, "distances"_a.noconvert());
}

const Registration registration([](py::module_& module) {
  define_score(module, "to_squares", [](float distance) { return squared(distance); });
  define_score(module, "to_products", [](float distance) { return -distance; });
  define_score(module, "to_one_less_products", [](float distance) { return 1 + distance; });
  define_score(module, "to_chords", [](float distance) { return std::sqrt(2 * distance); });
});

}  // namespace
}  // namespace shortlist::bindings
