// std::partition without its branches, which on rows in no order are wrong half the time.
#pragma once

#include <span>

namespace shortlist {

// Moves the items that are `wanted` to the front, and counts them.
template <class Item>
size_t bring_forward(std::span<Item> items, auto wanted) {
  size_t count = 0;
  for (Item& place : items) {
    const Item item = place;
    const bool taken = wanted(place);
    place = items[count];
    items[count] = item;
    count += taken;
  }
  return count;
}

}  // namespace shortlist
