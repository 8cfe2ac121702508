#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>

#include "report/render/svg.hpp"

namespace busgauge {
namespace {

constexpr double seconds_per_day = 86400;

bool is_logarithmic(Scale scale) { return scale == Scale::logarithmic || scale == Scale::bytes; }

double along_scale(Scale scale, double value) { return is_logarithmic(scale) ? std::log2(value) : value; }

// The smallest of 1, 2 and 5 times a power of ten that is at least `least`.
double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double multiple : {1, 2, 5}) {
    if (multiple * power >= least) return multiple * power;
  }
  return 10 * power;
}

double time_step(double least) {
  for (const double step : {1, 10, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 12 * 3600}) {
    if (step >= least) return step;
  }
  return seconds_per_day * std::ceil(least / seconds_per_day);
}

std::vector<double> multiples_within(Interval<double> span, double step) {
  constexpr double slack = 1e-9;
  const double first = std::ceil(span.low / step - slack);
  const auto count = static_cast<int>(std::floor(span.high / step + slack) - first) + 1;
  std::vector<double> multiples;
  multiples.reserve(static_cast<std::size_t>(std::max(count, 0)));
  for (int i = 0; i < count; ++i) multiples.push_back((first + i) * step);
  return multiples;
}

std::vector<double> one_two_five(double low, double high) {
  constexpr double slack = 1.001;
  std::vector<double> values{round_step(low / slack)};
  while (values.back() <= high * slack) values.push_back(round_step(values.back() * slack));
  values.pop_back();
  return values;
}

std::vector<double> round_values(Scale scale, Interval<double> span, int most) {
  const double least_step = (span.high - span.low) / most;
  if (scale == Scale::date) return multiples_within(span, time_step(least_step));
  if (scale == Scale::linear) return multiples_within(span, round_step(least_step));

  const double base = scale == Scale::bytes ? 1 : std::log2(10.0);
  std::vector<double> values = multiples_within(span, base * std::ceil(least_step / base));
  for (double& value : values) value = std::exp2(value);
  if (values.size() < 3 && scale == Scale::logarithmic)
    values = one_two_five(std::exp2(span.low), std::exp2(span.high));
  if (values.size() >= 2) return values;
  return round_values(Scale::linear, {std::exp2(span.low), std::exp2(span.high)}, most / 2 + 1);
}

}  // namespace

Ruler::Ruler(Scale scale, Interval<double> values, Interval<double> pixels)
    : scale_(scale), span_{along_scale(scale, values.low), along_scale(scale, values.high)}, pixels_(pixels) {
  if (span_.high - span_.low > 1e-12 * std::abs(span_.high)) return;
  const double margin = scale == Scale::linear && span_.low != 0 ? std::abs(span_.low) / 10 : 1;
  span_ = {span_.low - margin, span_.high + margin};
}

bool Ruler::can_place(Scale scale, double value) {
  constexpr double last_date = 1e11;
  constexpr double largest_value = 1e18;
  if (scale == Scale::linear) return std::abs(value) < largest_value;
  return value > 0 && value < (scale == Scale::date ? last_date : largest_value);
}

double Ruler::operator()(double value) const {
  const double fraction = (along_scale(scale_, value) - span_.low) / (span_.high - span_.low);
  return std::lerp(pixels_.low, pixels_.high, std::clamp(fraction, 0.0, 1.0));
}

std::vector<Ruler::Tick> Ruler::ticks(int most) const {
  std::vector<Tick> found;
  for (const double value : round_values(scale_, span_, most))
    found.push_back({(*this)(value), label(value)});
  return found;
}

std::string Ruler::label(double value) const {
  if (scale_ == Scale::bytes) return format_bytes(static_cast<Bytes>(std::llround(value)));
  if (scale_ == Scale::date) {
    const std::tm time = fmt::gmtime(static_cast<std::time_t>(value));
    return span_.high - span_.low > 3 * seconds_per_day ? fmt::format("{:%Y-%m-%d}", time)
                                                        : fmt::format("{:%m-%d %H:%M}", time);
  }
  std::string text = format_figure(value + 0.0);  // adding zero turns -0 into 0
  while (text.find('.') != std::string::npos && (text.ends_with('0') || text.ends_with('.'))) text.pop_back();
  return text;
}

}  // namespace busgauge
