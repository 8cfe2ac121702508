#include "formats/job/plain_data.hpp"

#include <simdjson.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"

namespace busgauge::formats {
namespace {

using PlainKind = PlainDocument::Kind;
using PlainNode = PlainDocument::Node;

void check_plain_count(std::size_t count) {
  if (count > most_plain_values)
    throw InputError("it holds more than the limit of {} values", most_plain_values);
}

PlainNode integer_node(std::int64_t number) {
  PlainNode node{.kind = PlainKind::integer};
  node.number = number;
  return node;
}

PlainNode text_node(std::string_view text) {
  PlainNode node{.kind = PlainKind::text, .length = static_cast<std::uint32_t>(text.size())};
  node.characters = text.data();
  return node;
}

PlainNode container_node(PlainDocument& document, PlainKind kind) {
  check_plain_count(document.containers.size() + 1);
  PlainNode node{.kind = kind};
  node.number = std::ssize(document.containers);
  document.containers.emplace_back();
  return node;
}

// The opcodes are those of CPython's Lib/pickletools.py, protocols 2 to 5.
class Unpickler {
 public:
  explicit Unpickler(std::string_view bytes) : rest_(bytes) {}

  PlainValue read() {
    for (char opcode = take(1)[0]; opcode != '.'; opcode = take(1)[0])
      step(static_cast<unsigned char>(opcode));
    return {document_, top()};
  }

 private:
  void step(unsigned char opcode) {
    switch (opcode) {
      case 'h':  // BINGET
        return push(remembered(take_number(1)));
      case 'j':  // LONG_BINGET
        return push(remembered(take_number(4)));
      case 'q':  // BINPUT
        return remember(take_number(1));
      case 'r':  // LONG_BINPUT
        return remember(take_number(4));
      case 0x94:  // MEMOIZE
        return remember(memo_.size());
      case 'K':  // BININT1
        return push(integer_node(take_number(1)));
      case 'M':  // BININT2
        return push(integer_node(take_number(2)));
      case 'J':  // BININT
        return push(take_signed(4));
      case 0x8a:  // LONG1
        return push(take_signed(take_number(1)));
      case 0x88:  // NEWTRUE
      case 0x89:  // NEWFALSE
        return push(integer_node(opcode == 0x88 ? 1 : 0));
      case 'G':  // BINFLOAT
        take(8);
        [[fallthrough]];
      case 'N':  // NONE
        return push({});
      case 0x8c:  // SHORT_BINUNICODE
      case 'U':   // SHORT_BINSTRING
      case 'C':   // SHORT_BINBYTES
        return push(text_node(take(take_number(1))));
      case 'X':  // BINUNICODE
      case 'T':  // BINSTRING
      case 'B':  // BINBYTES
        return push(text_node(take(take_number(4))));
      case '(':  // MARK
        if (marks_.size() == deepest_plain_data)
          throw InputError("it is nested deeper than the limit of {}", deepest_plain_data);
        return marks_.push_back(stack_.size());
      case '}':  // EMPTY_DICT
        return push(container_node(document_, PlainKind::dictionary));
      case ']':  // EMPTY_LIST
      case ')':  // EMPTY_TUPLE
        return make_list(0);
      case 0x85:  // TUPLE1 to TUPLE3
      case 0x86:
      case 0x87:
        return make_list(opcode - 0x84);
      case 't':  // TUPLE
        return make_list(count_since_mark());
      case 'a':  // APPEND
        return add_to_container(1, PlainKind::list);
      case 'e':  // APPENDS
        return add_to_container(count_since_mark(), PlainKind::list);
      case 's':  // SETITEM
        return add_to_container(2, PlainKind::dictionary);
      case 'u':  // SETITEMS
        return add_to_container(count_since_mark(), PlainKind::dictionary);
      case 0x80:  // PROTO
      case 0x95:  // FRAME
        take(opcode == 0x80 ? 1 : 8);
        return;
      default:
        throw InputError("its pickle opcode {:#04x} is not plain data, and nothing in it was run", opcode);
    }
  }

  [[noreturn]] static void refuse_as_damaged() { throw InputError("the pickle is damaged"); }

  std::string_view take(std::size_t count) {
    if (count > rest_.size()) throw InputError("the pickle is cut off");
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::uint64_t take_number(std::size_t bytes) {
    const std::string_view digits = take(bytes);
    std::uint64_t number = 0;
    while (bytes > 0) number = number << 8U | static_cast<unsigned char>(digits[--bytes]);
    return number;
  }

  PlainNode take_signed(std::size_t bytes) {
    const std::uint64_t number = take_number(bytes);
    if (bytes == 0 || bytes > 8) return bytes == 0 ? integer_node(0) : PlainNode();
    const std::size_t unused = 64 - 8 * bytes;
    return integer_node(static_cast<std::int64_t>(number << unused) >> unused);
  }

  void push(PlainNode node) {
    check_plain_count(stack_.size() + 1);
    stack_.push_back(node);
  }

  PlainNode top() const {
    if (stack_.empty()) refuse_as_damaged();
    return stack_.back();
  }

  // Picklers number what they remember in order, so a leap is no reason to make room.
  void remember(std::size_t place) {
    if (place > memo_.size() + 1) refuse_as_damaged();
    check_plain_count(place);
    if (place >= memo_.size()) memo_.resize(place + 1);
    memo_[place] = top();
  }

  PlainNode remembered(std::size_t place) const {
    if (place >= memo_.size()) refuse_as_damaged();
    return memo_[place];
  }

  std::size_t count_since_mark() {
    if (marks_.empty() || marks_.back() > stack_.size()) refuse_as_damaged();
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  // A container's items lie side by side, so one that grows moves to the end.
  void move_from_stack(std::size_t count, PlainNode into) {
    if (count > stack_.size()) refuse_as_damaged();
    std::vector<PlainNode>& items = document_.items;
    PlainDocument::Container& container = document_.containers[into.number];
    const std::size_t end = items.size();
    if (container.first + container.count != end) {
      check_plain_count(end + container.count);
      items.resize(end + container.count);
      std::copy_n(items.begin() + container.first, container.count, items.begin() + end);
      container.first = end;
    }
    check_plain_count(items.size() + count);
    items.insert(items.end(), stack_.end() - count, stack_.end());
    container.count += count;
    stack_.resize(stack_.size() - count);
  }

  void make_list(std::size_t count) {
    const PlainNode list = container_node(document_, PlainKind::list);
    if (count > 0) move_from_stack(count, list);
    push(list);
  }

  void add_to_container(std::size_t count, PlainKind kind) {
    if (count >= stack_.size() || (kind == PlainKind::dictionary && count % 2 != 0)) refuse_as_damaged();
    const PlainNode container = stack_[stack_.size() - count - 1];
    if (container.kind != kind) refuse_as_damaged();
    move_from_stack(count, container);
  }

  std::string_view rest_;
  PlainDocument document_;
  std::vector<PlainNode> stack_;
  std::vector<PlainNode> memo_;
  std::vector<std::size_t> marks_;
};

PlainNode plain_node_of(simdjson::dom::element element, PlainDocument& document) {
  if (element.is_string()) return text_node(element.get_string().value_unsafe());
  if (element.is_int64()) return integer_node(element.get_int64().value_unsafe());
  // Tools such as jq write large whole numbers with an exponent.
  if (element.is_double() && std::abs(element.get_double().value_unsafe()) < 9e18)
    return integer_node(static_cast<std::int64_t>(element.get_double().value_unsafe()));
  if (element.is_bool()) return integer_node(element.get_bool().value_unsafe() ? 1 : 0);
  if (!element.is_array() && !element.is_object()) return {};

  const simdjson::dom::array list = element.get_array().value_unsafe();
  const simdjson::dom::object members = element.get_object().value_unsafe();
  const PlainNode node =
      container_node(document, element.is_array() ? PlainKind::list : PlainKind::dictionary);
  // simdjson stops counting at 2^24, which is above our limit.
  const std::size_t count = element.is_array() ? list.size() : 2 * members.size();
  std::size_t next = document.items.size();
  check_plain_count(next + count);
  document.containers[node.number] = {static_cast<std::uint32_t>(next), static_cast<std::uint32_t>(count)};
  document.items.resize(next + count);
  const auto put = [&](PlainNode item) { document.items[next++] = item; };
  if (element.is_array()) {
    for (const simdjson::dom::element item : list) put(plain_node_of(item, document));
    return node;
  }
  for (const auto member : members) {
    put(text_node(member.key));
    put(plain_node_of(member.value, document));
  }
  return node;
}

}  // namespace

PlainValue PlainValue::operator[](std::string_view key) const {
  static constexpr std::size_t most_keys_searched = 64;
  if (node_.kind != Kind::dictionary) return {};
  const auto pairs = nodes();
  for (std::size_t place = 0; place < std::min(pairs.size(), 2 * most_keys_searched); place += 2) {
    if (PlainValue(*document_, pairs[place]).text() == key) return {*document_, pairs[place + 1]};
  }
  return {};
}

void read_pickle(std::string_view bytes, const PlainSink& take) {
  Unpickler unpickler(bytes);
  take(unpickler.read());
}

void read_json_documents(std::string_view text, const PlainSink& take) {
  simdjson::dom::parser parser;
  const auto check = [](simdjson::error_code error) {
    if (error == simdjson::DEPTH_ERROR)
      throw InputError("it is nested deeper than the limit of {}", deepest_plain_data);
    if (error != simdjson::SUCCESS) throw InputError("its JSON is cut off or damaged");
  };
  check(parser.allocate(0, deepest_plain_data));
  while (!text.empty()) {
    // `ncclras` ends each answer with a brace at the start of a line, and a dump is one line.
    const std::size_t brace = text.find("\n}");
    const std::string_view one = text.substr(0, brace == std::string_view::npos ? brace : brace + 2);
    simdjson::dom::element root;
    check(parser.parse(one.data(), one.size()).get(root));
    PlainDocument document;
    const PlainNode node = plain_node_of(root, document);
    take({document, node});
    text.remove_prefix(std::min(text.size(), text.find('{', one.size())));
  }
}

}  // namespace busgauge::formats
