// Functions that give the same bits on every machine, which the C library's do not. They use only
// operations that IEEE 754 defines exactly, and are accurate to about 1e-14.
#pragma once

namespace twite::portable {

double exp(double x);
double expm1(double x);
double log(double x);
double log1p(double x);
double pow(double base, double exponent);
double erf(double x);
double tanh(double x);
double sigmoid(double x);
double sin(double x);  // Beyond 2^20, sin and cos are the C library's.
double cos(double x);
double atan2(double y, double x);

}  // namespace twite::portable
