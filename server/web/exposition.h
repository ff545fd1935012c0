#pragma once

#include <initializer_list>

#include "broker/base/bytes.h"
#include "broker/base/histogram.h"

namespace millrace::web {

/// Spells any bytes as a label value, before quoting. Different names stay different: a backslash is doubled, what is
/// not printable UTF-8 becomes `\xNN`, and a long name is cut and ends in a hash of the whole.
Bytes label_value(View name);

/// Writes Prometheus's text format. Names are given without their `millrace_`.
class Exposition {
 public:
  static constexpr View content_type = "text/plain; version=0.0.4; charset=utf-8";

  /// Gives what `sample` takes.
  static Bytes labels(std::initializer_list<std::pair<View, View>> names_and_values);

  /// Starts a counter if the name ends in `_total`, and otherwise a gauge.
  void family(View name, View help);
  void sample(View labels, double value) { write("", labels, value); }
  void single(View name, View help, double value);
  void histogram(View name, View help, const Histogram& times);

  Bytes take() { return std::move(text_); }

 private:
  void start(View name, View help, View type);
  void write(View suffix, View labels, double value);

  Bytes text_;
  View name_;
};

}  // namespace millrace::web
