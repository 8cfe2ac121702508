#pragma once

namespace busgauge {

// The value that Student's t exceeds with the given probability.
double student_critical(double probability, double degrees_of_freedom);

}  // namespace busgauge
