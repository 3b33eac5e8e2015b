//===- Fiber.cpp - Stacks that take turns on one thread -------------------===//

#include "Simulator/Fiber.h"

#include <cstdint>
#include <cstring>
#include <new>
#include <sys/mman.h>

#ifndef __x86_64__
#error "the simulator switches stacks only on x86-64"
#endif

using namespace tileflow::runtime::sim;

/// Saves the callee-saved registers, exchanges the stack pointer with `*other`,
/// and continues the code that was saved there. A body that has yet to start
/// finds `argument` as its first parameter.
extern "C" void switchStacks(void *argument,
                             void **other) asm("tileflow_switch_stacks");

asm(R"(
  .pushsection .text
  .globl tileflow_switch_stacks
  .hidden tileflow_switch_stacks
  .type tileflow_switch_stacks, @function
tileflow_switch_stacks:
  .irp reg, rbp, rbx, r12, r13, r14, r15
  push %\reg
  .endr
  mov (%rsi), %rax
  mov %rsp, (%rsi)
  mov %rax, %rsp
  .irp reg, r15, r14, r13, r12, rbx, rbp
  pop %\reg
  .endr
  ret
  .size tileflow_switch_stacks, . - tileflow_switch_stacks
  .popsection
)");

static constexpr size_t numSavedRegisters = 6;
static constexpr size_t pageBytes = 4096;

Fiber::Fiber() {
  void *memory = mmap(nullptr, stackBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED)
    throw std::bad_alloc();
  stack = static_cast<char *>(memory);
  mprotect(stack, pageBytes, PROT_NONE);
}

Fiber::~Fiber() { munmap(stack, stackBytes); }

char *Fiber::getTop() const {
  // Staggered, or the tops of all stacks would share a few cache sets.
  size_t stagger = reinterpret_cast<uintptr_t>(stack) / stackBytes % 64 * 64;
  return stack + stackBytes - stagger;
}

void Fiber::start(Body body, void *argument) {
  auto **top = reinterpret_cast<void **>(getTop());
  // As if `body` had been called from address 0, which ends a backtrace.
  *--top = nullptr;
  *--top = reinterpret_cast<void *>(body);
  other = static_cast<void *>(top - numSavedRegisters);
  switchStacks(argument, &other);
}

void Fiber::resume() { switchStacks(nullptr, &other); }

void Fiber::pause() { switchStacks(nullptr, &other); }

void Fiber::save(std::vector<char> &saved) const {
  saved.insert(saved.end(), static_cast<char *>(other), getTop());
  const auto *pointer = reinterpret_cast<const char *>(&other);
  saved.insert(saved.end(), pointer, pointer + sizeof(other));
}

void Fiber::restore(std::vector<char> &saved) {
  size_t end = saved.size() - sizeof(other);
  std::memcpy(static_cast<void *>(&other), &saved[end], sizeof(other));
  size_t bytes = getTop() - static_cast<char *>(other);
  std::memcpy(other, &saved[end - bytes], bytes);
  saved.resize(end - bytes);
}
