#include "formats/text_file.hpp"

#include <fcntl.h>

#include <array>
#include <cstring>

#include "core/descriptor.hpp"
#include "core/error.hpp"

namespace busgauge {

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
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

}  // namespace busgauge
