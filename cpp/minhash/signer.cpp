#include "minhash/signer.hpp"

#include "runtime/lease.hpp"
#include "runtime/parallel.hpp"
#include "runtime/scratch.hpp"

namespace shortlist {
namespace {

constexpr double kNanosecondsPerElement = 2, kNanosecondsPerPlace = 0.3;
constexpr double kNanosecondsPerTask = 50e3;
constexpr size_t kMostKeptElements = 1 << 20;

struct Workspace {
  Scratch places, text, hashes;
};

// As str.split has it.
bool is_space(uint8_t byte) { return (uint8_t(byte - 9) < 5) | (uint8_t(byte - 28) < 5); }

// Copies the text with its white space trimmed and collapsed to single spaces. Returns the size.
size_t copy_tidy(std::string_view text, char* to) {
  if (text.empty()) return 0;
  uint8_t untidy = is_space(text[0]);
  for (size_t i = 1; i < text.size(); ++i) {
    untidy |= is_space(text[i]) & ((text[i] != ' ') | (text[i - 1] == ' '));
  }
  size_t size = 0;
  if (untidy) {
    for (bool after_space = true; const char byte : text) {
      const bool blank = is_space(byte);
      to[size] = blank ? ' ' : byte;
      size += !(blank & after_space);
      after_space = blank;
    }
  } else {
    size = text.copy(to, text.size());
  }
  return size - (size > 0 && to[size - 1] == ' ');
}

bool is_ascii(std::string_view text) {
  uint8_t bits = 0;
  for (const uint8_t byte : text) bits |= byte;
  return bits < 0x80;
}

// Hashes each run of `length` words or characters of the tidied text. A shorter text is one
// shingle.
std::span<const uint64_t> hash_shingles(std::string_view text, Shingling shingling,
                                        const TokenHash hash, Workspace& space) {
  char* const padding = space.text.room_for<char>(TokenHash::kBlock + text.size());
  char* const tidy = std::fill_n(padding, TokenHash::kBlock, 0);
  const size_t size = copy_tidy(text, tidy);
  if (size == 0) return {};
  uint64_t* const hashes = space.hashes.room_for<uint64_t>(size + kSpareElements);
  const auto hash_runs = [&](size_t units, auto start) {
    const size_t length = std::min(shingling.length, units), count = units - length + 1;
    for (size_t i = 0; i < count; ++i) {
      hashes[i] = hash.of_padded(tidy + start(i), start(i + length) - shingling.words - start(i));
    }
    return std::span(hashes, count);
  };
  if (!shingling.words && is_ascii(text)) return hash_runs(size, std::identity());

  uint64_t* const starts = hashes;  // each is overwritten after its last use
  size_t units = 1;
  starts[0] = 0;
  for (size_t i = 1; i < size; ++i) {
    starts[units] = i;
    units += shingling.words ? tidy[i - 1] == ' ' : (tidy[i] & 0xC0) != 0x80;
  }
  starts[units] = size + shingling.words;
  return hash_runs(units, [starts](size_t i) { return starts[i]; });
}

}  // namespace

Signer::Signer(size_t size, Shingling shingling, uint64_t seed)
    : hash_(seed), shingling_(shingling), place_multipliers_(size + kSparePlaces) {
  Random random(0, 1);  // the seed has its say in the elements' hashes
  family_ = {size, {}, place_multipliers_.data()};
  for (uint64_t& pair : family_.round_multipliers) pair = random.next() | 0x100000001;
  for (uint32_t& multiplier : place_multipliers_) multiplier = random.next() | 1;
}

void Signer::sign(Batch& batch, size_t threads, uint32_t* signatures) const {
  const size_t count = batch.items.size();
  if (count == 0) return;
  batch.hashes.room_for(kSpareElements);
  const auto sign_one = SHORTLIST_DISPATCH(sign_set);
  const double cost = kNanosecondsPerElement * (batch.hashes.size + batch.text_bytes) +
                      kNanosecondsPerPlace * count * size();
  const auto sign_range = [&](size_t begin, size_t end, size_t) {
    Lease<Workspace> space;
    uint32_t* const places = space->places.room_for<uint32_t>(size() + kSparePlaces);
    size_t longest = 0;
    for (size_t i = begin; i < end; ++i) {
      const auto& [text, first, last] = batch.items[i];
      const std::span<const uint64_t> elements =
          text.data() ? hash_shingles(text, shingling_, hash_, *space)
                      : batch.hashes.view().subspan(first, last - first);
      sign_one(family_, elements, places);
      std::copy_n(places, size(), signatures + i * size());
      longest = std::max({longest, text.size(), elements.size()});
    }
    if (longest > kMostKeptElements) space.discard();
  };
  parallel_for(count, count * kNanosecondsPerTask / cost, team_size(threads, cost),
               std::ref(sign_range));
}

}  // namespace shortlist
