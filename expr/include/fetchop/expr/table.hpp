#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace fetchop {

/// Names a node of one kernel. Operands have lower ids than their users.
enum class Id : std::uint32_t { none = 0xffff'ffff };

/// Names an array or scalar of one kernel.
enum class SymbolId : std::uint32_t { none = 0xffff'ffff };

template <class Key>
constexpr Key next(Key key) {
  return static_cast<Key>(static_cast<std::uint32_t>(key) + 1);
}

template <class Key>
constexpr Key previous(Key key) {
  return static_cast<Key>(static_cast<std::uint32_t>(key) - 1);
}

/// The keys from `first` up to, but without, `last`.
template <class Key>
struct Keys {
  struct Iterator {
    Key key;
    bool backwards;
    Key operator*() const { return key; }
    void operator++() { key = backwards ? previous(key) : next(key); }
    bool operator==(const Iterator&) const = default;
  };

  Key first;
  Key last;
  bool backwards = false;

  [[nodiscard]] Iterator begin() const { return {backwards ? previous(last) : first, backwards}; }
  [[nodiscard]] Iterator end() const { return {backwards ? previous(first) : last, backwards}; }
  [[nodiscard]] Keys reversed() const { return {first, last, !backwards}; }
  [[nodiscard]] bool contains(Key key) const { return first <= key && key < last; }
  [[nodiscard]] std::size_t size() const {
    return static_cast<std::size_t>(last) - static_cast<std::size_t>(first);
  }
};

/// A vector that only its own kind of key can index.
template <class Key, class T>
class Table {
 public:
  Table() = default;
  explicit Table(std::size_t size, const T& value = T{}) : rows_(size, value) {}

  decltype(auto) operator[](Key key) { return rows_[static_cast<std::size_t>(key)]; }
  decltype(auto) operator[](Key key) const { return rows_[static_cast<std::size_t>(key)]; }

  Key add(T row) {
    rows_.push_back(std::move(row));
    return previous(next_key());
  }
  void reserve(std::size_t size) { rows_.reserve(size); }

  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  [[nodiscard]] Key next_key() const { return static_cast<Key>(rows_.size()); }
  [[nodiscard]] Keys<Key> keys() const { return {Key{}, next_key()}; }

  auto begin() { return rows_.begin(); }
  auto end() { return rows_.end(); }
  [[nodiscard]] auto begin() const { return rows_.begin(); }
  [[nodiscard]] auto end() const { return rows_.end(); }

  bool operator==(const Table&) const = default;

 private:
  std::vector<T> rows_;
};

template <class T>
using PerNode = Table<Id, T>;

template <class T>
using PerSymbol = Table<SymbolId, T>;

}  // namespace fetchop
