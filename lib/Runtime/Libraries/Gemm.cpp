//===- Gemm.cpp - A product of tensors as calls of gemm -------------------===//
//
// Dimensions that lie evenly one after another are merged. Of the rest, one
// each of the rows, the columns and the depth make the matrices, one more makes
// the library's batch, and the others are loops around the call.
//
//===----------------------------------------------------------------------===//

#include "Libraries/Gemm.h"

#include <algorithm>
#include <optional>
#include <vector>

using namespace tileflow::runtime;

namespace {
enum Group { Batch, Rows, Columns, Depth };
enum Array { Left, Right, Result };

/// One dimension of the product, with its stride in each array, or 0.
struct Mode {
  Group group;
  int64_t size = 1;
  std::array<int64_t, 3> strides = {};
};
using Modes = std::vector<Mode>;
} // namespace

/// Fails if the arrays disagree on a size.
static std::optional<Modes> getModes(const TileFlowGemm &product) {
  std::array<int64_t, 4> ranks{product.batch, product.rows, product.columns,
                               product.depth};
  Modes modes;
  std::array<size_t, 4> first{};
  for (Group group : {Batch, Rows, Columns, Depth}) {
    first[group] = modes.size();
    modes.insert(modes.end(), ranks[group], Mode{group, -1});
  }
  auto add = [&](Array array, const int64_t *slots, Group one, Group other) {
    int64_t rank = ranks[Batch] + ranks[one] + ranks[other];
    const int64_t *size = slots + 1;
    for (Group group : {Batch, one, other})
      for (int64_t dim = 0; dim < ranks[group]; ++dim, ++size) {
        Mode &mode = modes[first[group] + dim];
        if (mode.size >= 0 && mode.size != *size)
          return false;
        mode.size = *size;
        mode.strides[array] = size[rank];
      }
    return true;
  };
  if (!add(Left, product.left, Rows, Depth) ||
      !add(Right, product.right, Depth, Columns) ||
      !add(Result, product.result, Rows, Columns))
    return std::nullopt;
  return modes;
}

/// Merges one pair of modes, if there is one.
static bool mergePair(Modes &modes) {
  for (auto outer = modes.begin(); outer != modes.end(); ++outer)
    for (Mode &inner : modes) {
      auto follows = [&](Array array) {
        return outer->strides[array] == inner.size * inner.strides[array];
      };
      if (&inner == &*outer || inner.group != outer->group ||
          inner.size > INT32_MAX / outer->size ||
          (outer->size > 1 &&
           !(follows(Left) && follows(Right) && follows(Result))))
        continue;
      inner.size *= outer->size;
      modes.erase(outer);
      return true;
    }
  return false;
}

/// One array as a matrix, if BLAS can address it.
static std::optional<Gemm::Matrix> getMatrix(Array array, const Mode &rows,
                                             const Mode &columns) {
  for (bool transposed : {false, true}) {
    const Mode &fast = transposed ? columns : rows;
    const Mode &slow = transposed ? rows : columns;
    int64_t leading = slow.size == 1 ? fast.size : slow.strides[array];
    if ((fast.size == 1 || fast.strides[array] == 1) && leading >= fast.size &&
        leading <= INT32_MAX && slow.size <= INT32_MAX)
      return Gemm::Matrix{nullptr, transposed, leading, 0};
  }
  return std::nullopt;
}

namespace {
/// A call, and the loops around it.
struct Plan {
  Status run(Backend &backend, size_t depth, std::array<char *, 3> origins,
             bool accumulates) const;

  Gemm gemm;
  /// The array that gemm takes first. BLAS cannot transpose its result, but
  /// can compute the transposed product.
  Array first, second;
  Modes loops;
};
} // namespace

/// The call that does the most work.
static std::optional<Plan> choosePlan(const Modes &modes) {
  std::optional<Plan> best;
  double mostWork = 0;
  for (const Mode &m : modes)
    for (const Mode &n : modes)
      for (const Mode &k : modes) {
        double work = double(m.size) * double(n.size) * double(k.size);
        if (std::min(m.group, n.group) != Rows ||
            std::max(m.group, n.group) != Columns || k.group != Depth ||
            work <= mostWork)
          continue;
        Array first = m.group == Rows ? Left : Right;
        Array second = m.group == Rows ? Right : Left;
        std::optional<Gemm::Matrix> a = getMatrix(first, m, k),
                                    b = getMatrix(second, k, n),
                                    c = getMatrix(Result, m, n);
        if (!a || !b || !c || c->transposed)
          continue;
        mostWork = work;
        best = Plan{{{}, m.size, n.size, k.size, 1, {}, {}, *a, *b, *c},
                    first,
                    second,
                    {}};
        for (const Mode &mode : modes)
          if (&mode != &m && &mode != &n && &mode != &k)
            best->loops.push_back(mode);
      }
  return best;
}

/// Hands the longest loop whose results are apart to the library.
static void chooseBatch(Plan &plan) {
  auto best = plan.loops.end();
  for (auto loop = plan.loops.begin(); loop != plan.loops.end(); ++loop)
    if (loop->strides[Result] > 0 && loop->strides[Left] >= 0 &&
        loop->strides[Right] >= 0 && loop->size <= INT32_MAX &&
        (best == plan.loops.end() || loop->size > best->size))
      best = loop;
  if (best == plan.loops.end())
    return;
  plan.gemm.count = best->size;
  plan.gemm.a.stride = best->strides[plan.first];
  plan.gemm.b.stride = best->strides[plan.second];
  plan.gemm.c.stride = best->strides[Result];
  plan.loops.erase(best);
}

Status Plan::run(Backend &backend, size_t depth, std::array<char *, 3> origins,
                 bool accumulates) const {
  if (depth == loops.size()) {
    Gemm call = gemm;
    call.a.data = origins[first];
    call.b.data = origins[second];
    call.c.data = origins[Result];
    call.beta = accumulates ? 1 : gemm.beta;
    return backend.multiply(call);
  }
  const Mode &loop = loops[depth];
  for (int64_t i = 0; i < loop.size; ++i) {
    if (Status status = run(backend, depth + 1, origins,
                            accumulates || (loop.group == Depth && i > 0)))
      return status;
    for (Array array : {Left, Right, Result})
      origins[array] +=
          loop.strides[array] *
          getBytes(array == Result ? getSumType(gemm.element) : gemm.element);
  }
  return TILEFLOW_OK;
}

/// Whether the plan is one product of a matrix and its own transpose.
static bool isGram(const Plan &plan, const std::array<char *, 3> &origins) {
  const Gemm &gemm = plan.gemm;
  return plan.loops.empty() && gemm.count == 1 &&
         getSumType(gemm.element) == gemm.element &&
         origins[Left] == origins[Right] && gemm.a.leading == gemm.b.leading &&
         gemm.a.transposed != gemm.b.transposed;
}

/// Computes the upper triangle of the result's first square, and all beside it.
static Status runTriangle(Backend &backend, Plan plan,
                          std::array<char *, 3> origins) {
  Plan square = plan;
  Gemm &rest = plan.gemm;
  int64_t side = square.gemm.m = square.gemm.n = std::min(rest.m, rest.n);
  square.gemm.part = plan.first == Left ? Gemm::Upper : Gemm::Lower;
  if (Status status = square.run(backend, 0, origins, /*accumulates=*/false);
      status || rest.m == rest.n)
    return status;

  bool isTall = rest.m > side;
  int64_t bytes = side * getBytes(rest.element);
  (isTall ? rest.m : rest.n) -= side;
  origins[isTall ? plan.first : plan.second] +=
      bytes * (rest.a.transposed ? rest.a.leading : 1);
  origins[Result] += bytes * (isTall ? 1 : rest.c.leading);
  return plan.run(backend, 0, origins, /*accumulates=*/false);
}

Status tileflow::runtime::multiply(Backend &backend,
                                   const TileFlowGemm &product,
                                   bool isSymmetric, bool &done) {
  done = false;
  std::optional<Modes> modes = getModes(product);
  if (!modes)
    return fail(TILEFLOW_CHECK_FAILED,
                "the shapes in a matrix product do not fit together");
  if (std::any_of(modes->begin(), modes->end(),
                  [](const Mode &mode) { return mode.size < 1; }))
    return TILEFLOW_OK;
  // A batch that one operand is broadcast along is more rows or columns.
  for (Mode &mode : *modes)
    if (mode.group == Batch && !mode.strides[Left] != !mode.strides[Right])
      mode.group = mode.strides[Left] ? Rows : Columns;
  while (mergePair(*modes))
    continue;

  std::optional<Plan> plan = choosePlan(*modes);
  if (!plan)
    return TILEFLOW_OK;
  chooseBatch(*plan);
  plan->gemm.element = static_cast<TileFlowElement>(product.element);
  plan->gemm.alpha = {product.alpha[0], product.alpha[1]};
  plan->gemm.beta = {product.beta[0], product.beta[1]};
  double numCalls = 1;
  for (const Mode &loop : plan->loops)
    numCalls *= double(loop.size);
  done = backend.suits(plan->gemm, numCalls);
  if (!done)
    return TILEFLOW_OK;
  auto getOrigin = [](const int64_t *slots) {
    return reinterpret_cast<char *>(slots[0]);
  };
  std::array origins{getOrigin(product.left), getOrigin(product.right),
                     getOrigin(product.result)};
  if (isSymmetric && isGram(*plan, origins))
    return runTriangle(backend, *plan, origins);
  return plan->run(backend, 0, origins, /*accumulates=*/false);
}
