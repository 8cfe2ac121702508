#include "analysis/regression/student.hpp"

#include <boost/math/distributions/students_t.hpp>

namespace busgauge {

double student_critical(double probability, double degrees_of_freedom) {
  using InDouble = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  const boost::math::students_t_distribution<double, InDouble> distribution(degrees_of_freedom);
  return boost::math::quantile(boost::math::complement(distribution, probability));
}

}  // namespace busgauge
