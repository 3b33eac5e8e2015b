//===- Fiber.h - Stacks that take turns on one thread -----------*- C++ -*-===//

#ifndef TILEFLOW_LIB_RUNTIME_SIMULATOR_FIBER_H
#define TILEFLOW_LIB_RUNTIME_SIMULATOR_FIBER_H

#include <cstddef>
#include <vector>

namespace tileflow::runtime::sim {

/// A function that can pause. swapcontext would make two system calls for each
/// switch, and a block switches once for each thread and barrier.
class Fiber {
public:
  using Body = void (*)(void *);

  /// Throws std::bad_alloc if there is no memory for the stack.
  Fiber();
  ~Fiber();
  Fiber(const Fiber &) = delete;
  Fiber &operator=(const Fiber &) = delete;

  /// Runs `body` until it pauses, which it must do instead of returning.
  /// Whatever the fiber was running is dropped without being unwound.
  void start(Body body, void *argument);
  void resume();
  /// Called by the body: continues after `start` or `resume`.
  void pause();

  /// Appends the live part of a paused fiber's stack to `saved`, after which
  /// the fiber may run something else.
  void save(std::vector<char> &saved) const;
  /// Takes what this fiber saved off the end of `saved`, ready to `resume`.
  void restore(std::vector<char> &saved);

  bool isOnStack(const void *address) const {
    return address >= stack && address < stack + stackBytes;
  }

private:
  /// Only the pages that are touched take memory.
  static constexpr size_t stackBytes = size_t(1) << 20;

  char *getTop() const;

  char *stack;
  /// The stack pointer of whichever side is not running.
  void *other = nullptr;
};

} // namespace tileflow::runtime::sim

#endif // TILEFLOW_LIB_RUNTIME_SIMULATOR_FIBER_H
