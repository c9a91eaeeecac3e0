#pragma once

// From timed transactions to ratios. Everything here is pure.

#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace pgresidue::bench {

// An estimate with its 95% confidence interval.
struct Ratio {
  double value;
  double low;
  double high;
};

// How many transactions took each number of microseconds.
using Histogram = std::map<std::int64_t, std::int64_t>;

// The least value that `fraction` of the entries do not exceed. The histogram must not be empty.
std::int64_t Percentile(const Histogram& histogram, double fraction);

// Of one or more positive numbers.
double GeometricMean(std::span<const double> values);

// The geometric mean without the lowest and the highest quarter.
double CentralMean(std::vector<double> values);

// A round needs this many time slices, so that it can be split.
constexpr int kFewestSlices = 4;

// The rates of a session's time slices, round by round.
using Rounds = std::vector<std::vector<double>>;

// A rate for each round. A single round is split in four, since one number gives no interval.
std::vector<double> RoundRates(const Rounds& rounds);

// Compares two or more pairs of rates, by Student's t on the logarithms of their ratios. Whatever
// slows both rates of a pair alike cancels out.
Ratio PairedRatio(std::span<const double> numerators, std::span<const double> denominators);

// The paired ratio of two sessions' rounds. A few rounds may agree by luck, so its interval is
// never narrower than the scatter of their slices allows.
Ratio Compare(const Rounds& numerator, const Rounds& denominator);

}  // namespace pgresidue::bench
