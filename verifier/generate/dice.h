#pragma once

#include <initializer_list>
#include <iterator>

namespace pgresidue::dice {

// Draws from the RapidCheck generator that is running, so call them only while one is. Draw at
// most once in an argument list: the order of its evaluation is up to the compiler.

// Both ends are included.
int Between(int low, int high);
inline bool Percent(int chance) { return Between(0, 99) < chance; }

// The container must not be empty.
template <class Container>
const auto& Among(const Container& items) {
  return *std::next(std::begin(items), Between(0, static_cast<int>(std::size(items)) - 1));
}

template <class Value>
Value OneOf(std::initializer_list<Value> values) {
  return Among(values);
}

}  // namespace pgresidue::dice
