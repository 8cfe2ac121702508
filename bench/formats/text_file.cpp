#include "formats/text_file.hpp"

#include <fcntl.h>

#include <array>
#include <cstring>

#include "core/descriptor.hpp"
#include "core/error.hpp"

namespace busgauge {

std::string read_text_file(const std::filesystem::path& path, Bytes limit) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw InputError("cannot read {}: {}", path.string(), std::strerror(errno));
  std::string text;
  std::array<char, 64 * kib> block;
  while (const ssize_t got = ::read(file.get(), block.data(), block.size())) {
    if (got < 0) throw InputError("cannot read {}: {}", path.string(), std::strerror(errno));
    text.append(block.data(), got);
    if (text.size() > limit)
      throw InputError("{} is larger than the limit of {}", path.string(), format_bytes(limit));
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

}  // namespace busgauge
