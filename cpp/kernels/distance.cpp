#include "simd/compress.hpp"
