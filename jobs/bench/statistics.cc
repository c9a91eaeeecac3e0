#include "jobs/bench/statistics.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace pgresidue::bench {
namespace {

// The 97.5th percentile of Student's t.
double CriticalT(std::size_t freedom) {
  constexpr std::array kExact = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262};
  if (freedom <= kExact.size()) return kExact.at(freedom - 1);
  // Fisher's expansion around the normal distribution, good to 0.001 from here on.
  const double inverse = 1 / static_cast<double>(freedom);
  return 1.95996 + inverse * (2.3723 + inverse * (2.8225 + inverse * 2.5558));
}

// The sampling variance of the logarithm of CentralMean(), by Tukey and McLaughlin's winsorizing.
double CentralVariance(std::vector<double> values) {
  std::ranges::sort(values);
  const std::size_t quarter = values.size() / 4;
  const double low = values[quarter];
  const double high = values[values.size() - 1 - quarter];
  for (double& value : values) value = std::clamp(value, low, high);
  const double mean = GeometricMean(values);
  double squares = 0;
  for (const double value : values) squares += std::pow(std::log(value / mean), 2);
  const auto kept = static_cast<double>(values.size() - 2 * quarter);
  return squares / (kept * (kept - 1));
}

}  // namespace

std::int64_t Percentile(const Histogram& histogram, double fraction) {
  std::int64_t total = 0;
  for (const auto& [value, count] : histogram) total += count;
  std::int64_t seen = 0;
  for (const auto& [value, count] : histogram) {
    seen += count;
    if (static_cast<double>(seen) / static_cast<double>(total) >= fraction) return value;
  }
  return histogram.rbegin()->first;
}

double GeometricMean(std::span<const double> values) {
  double sum = 0;
  for (const double value : values) sum += std::log(value);
  return std::exp(sum / static_cast<double>(values.size()));
}

double CentralMean(std::vector<double> values) {
  std::ranges::sort(values);
  const std::size_t quarter = values.size() / 4;
  return GeometricMean(std::span(values).subspan(quarter, values.size() - 2 * quarter));
}

std::vector<double> RoundRates(const Rounds& rounds) {
  const int parts = rounds.size() == 1 ? kFewestSlices : 1;
  std::vector<double> rates;
  for (const std::vector<double>& slices : rounds) {
    for (int part = 0; part < parts; ++part) {
      rates.push_back(CentralMean({slices.begin() + std::ssize(slices) * part / parts,
                                   slices.begin() + std::ssize(slices) * (part + 1) / parts}));
    }
  }
  return rates;
}

Ratio PairedRatio(std::span<const double> numerators, std::span<const double> denominators) {
  const double ratio = GeometricMean(numerators) / GeometricMean(denominators);
  double squares = 0;
  for (std::size_t i = 0; i < numerators.size(); ++i) {
    squares += std::pow(std::log(numerators[i] / denominators[i] / ratio), 2);
  }
  const auto pairs = static_cast<double>(numerators.size());
  const double factor =
      std::exp(CriticalT(numerators.size() - 1) * std::sqrt(squares / (pairs - 1) / pairs));
  return {ratio, ratio / factor, ratio * factor};
}

Ratio Compare(const Rounds& numerator, const Rounds& denominator) {
  const Ratio ratio = PairedRatio(RoundRates(numerator), RoundRates(denominator));
  double variance = 0;
  std::size_t freedom = 0;
  for (std::size_t i = 0; i < numerator.size(); ++i) {
    variance += CentralVariance(numerator[i]) + CentralVariance(denominator[i]);
    freedom += std::min(numerator[i].size(), denominator[i].size()) / 2;
  }
  const double factor =
      std::exp(CriticalT(freedom) * std::sqrt(variance) / static_cast<double>(numerator.size()));
  return {ratio.value, std::min(ratio.low, ratio.value / factor),
          std::max(ratio.high, ratio.value * factor)};
}

}  // namespace pgresidue::bench
