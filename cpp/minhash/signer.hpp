// Signs a batch of sets, each given as the hashes of its elements or as a text to cut into
// shingles.
#pragma once

#include <string_view>
#include <vector>

#include "index/layout/pool.hpp"
#include "kernels/minhash.hpp"
#include "minhash/tokens.hpp"

namespace shortlist {

struct Shingling {
  size_t length;
  bool words;  // or else characters
};

class Signer {
 public:
  // A text if it has data, and otherwise hashes[begin:end].
  struct Item {
    std::string_view text;
    size_t begin, end;
  };

  struct Batch {
    std::vector<Item> items;
    WorkList<uint64_t> hashes;
    size_t text_bytes = 0;

    void clear() { items.clear(), hashes.size = text_bytes = 0; }
    size_t weight() const { return items.size() + hashes.size + text_bytes / 16; }
  };

  Signer(size_t size, Shingling shingling, uint64_t seed);
  Signer(const Signer&) = delete;

  size_t size() const { return family_.size; }
  const TokenHash& hash() const { return hash_; }

  // Texts are UTF-8, and only ASCII counts as white space.
  void sign(Batch& batch, size_t threads, uint32_t* signatures) const;

 private:
  TokenHash hash_;
  Shingling shingling_;
  std::vector<uint32_t> place_multipliers_;
  MinHashFamily family_;
};

}  // namespace shortlist
