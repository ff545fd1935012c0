#pragma once

#include <memory>

namespace millrace {
class Engine;
class Registry;
}  // namespace millrace

namespace millrace::delay {

class Courier;
struct Supplies;

/// Sorted sets and delayed delivery. It must be destroyed before the engine.
class Delay {
 public:
  /// Registers the sorted-set type, its effects, its commands and its alarm.
  Delay(Registry& registry, Engine& engine);
  ~Delay();

  /// To be called once the data is recovered: subscribers' time to connect again counts from here.
  void start();

 private:
  std::unique_ptr<Supplies> supplies_;
  std::unique_ptr<Courier> courier_;
};

}  // namespace millrace::delay
