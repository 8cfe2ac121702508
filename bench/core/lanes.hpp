#pragma once

// The bits of one element, for types that the host has no arithmetic for. constexpr: kernels call it too.

#include <bit>
#include <cstdint>

namespace busgauge {

struct Lanes {
  int bits = 32;
  int mantissa_bits = 0;  // 0: an integer

  constexpr bool is_float() const { return mantissa_bits != 0; }
  constexpr std::uint64_t mask() const { return ~std::uint64_t{0} >> (64 - bits); }
  constexpr std::uint64_t sign() const { return std::uint64_t{1} << (bits - 1); }
  constexpr std::uint64_t repeated(std::uint64_t element) const {
    return ~std::uint64_t{0} / mask() * element;
  }

  // Moving exponent and mantissa into a double's fields and scaling by the difference of the biases
  // converts normal and subnormal values alike. Neither direction handles infinity or NaN.
  constexpr double decode(std::uint64_t element) const {
    const double magnitude =
        std::bit_cast<double>((element & ~sign()) << spare_bits()) * power_of_two(bias_gap());
    return (element & sign()) != 0 ? -magnitude : magnitude;
  }

  // Rounds to nearest, ties to even.
  constexpr std::uint64_t encode(double value) const {
    const auto scaled = std::bit_cast<std::uint64_t>(value * power_of_two(-bias_gap()));
    if (spare_bits() == 0) return scaled;
    const std::uint64_t magnitude = scaled << 1 >> 1;
    const std::uint64_t nudge =
        (std::uint64_t{1} << (spare_bits() - 1)) - 1 + ((magnitude >> spare_bits()) & 1);
    return (scaled >> 63 << (bits - 1)) | ((magnitude + nudge) >> spare_bits());
  }

  // As NCCL averages (enqueue.cc): integers are divided, floats multiplied by 1/ranks rounded to their type.
  constexpr std::uint64_t average(std::uint64_t sum, int ranks) const {
    return is_float() ? encode(decode(sum) * decode(encode(1.0 / ranks)))
                      : sum / static_cast<std::uint64_t>(ranks);
  }

 private:
  constexpr int spare_bits() const { return 52 - mantissa_bits; }
  constexpr int bias_gap() const { return 1023 - ((1 << (bits - mantissa_bits - 2)) - 1); }
  static constexpr double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<std::uint64_t>(1023 + exponent) << 52);
  }
};

}  // namespace busgauge
