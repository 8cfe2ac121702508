#include "formats/text_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/descriptor.hpp"
#include "core/error.hpp"

namespace busgauge {

std::string plain_text(std::string text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  std::size_t kept = std::min({text.find('\r'), text.find('\xC2'), text.size()});
  for (std::size_t next = kept; next < text.size(); ++next) {
    const char c = text[next];
    const bool no_break_space = c == '\xC2' && text[next + 1] == '\xA0';
    if (no_break_space || (c == '\r' && text[next + 1] == '\n')) ++next;
    text[kept++] = no_break_space ? ' ' : c == '\r' ? '\n' : c;
  }
  text.resize(kept);
  return text;
}

std::string read_text_file(const std::filesystem::path& path, Bytes limit) {
  const auto check_size = [&](Bytes size) {
    if (size > limit)
      throw InputError("{} is larger than the limit of {}", path.string(), format_bytes(limit));
  };
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw InputError("cannot read {}: {}", path.string(), std::strerror(errno));

  std::string text;
  std::error_code no_size;  // a pipe has none
  if (const Bytes size = std::filesystem::file_size(path, no_size); !no_size) {
    check_size(size);
    text.reserve(size);
  }
  std::array<char, 64 * kib> block;
  while (const ssize_t got = ::read(file.get(), block.data(), block.size())) {
    if (got < 0) throw InputError("cannot read {}: {}", path.string(), std::strerror(errno));
    text.append(block.data(), got);
    check_size(text.size());
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    throw InputError("{} is UTF-16 text; save it as UTF-8", path.string());
  }
  return plain_text(std::move(text));
}

}  // namespace busgauge
