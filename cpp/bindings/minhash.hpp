// What the index's bindings need of the signer's.
#pragma once

#include "bindings/arrays.hpp"
#include "minhash/signer.hpp"

namespace shortlist::bindings {

// Signs the first `count` of a list of Python's sets and texts.
void sign_items(const Signer& signer, const py::list& items, size_t count, Threads threads,
                uint32_t* signatures);

}  // namespace shortlist::bindings
