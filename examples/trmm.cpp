// C = L * B, with L the lower triangle of a matrix whose upper one holds junk. The kernel is generated for
// each tile size, and the size is tuned through the store.   usage: trmm [N [SECONDS]]
#include <futhark_rt/tuning.h>

#include <chrono>
#include <iostream>

#include "dialect.hpp"

namespace {

// A block of THREADS x THREADS computes a tile of C, each thread a square of WORK x WORK.
constexpr const char* kSource = R"(
#define TILE (THREADS * WORK)
#define UNROLL _Pragma("unroll")
KERNEL trmm(GLOBAL float* c, GLOBAL const float* l, GLOBAL const float* b, int n) {
  SHARED float l_block[TILE][THREADS + 1], b_block[THREADS][TILE];
  const int x = THREAD(0), y = THREAD(1), top = BLOCK(1) * TILE, left = BLOCK(0) * TILE;
  float sum[WORK][WORK] = {{0}};
  // Blocks wholly above the diagonal are skipped; in those that cross it, the unused triangle becomes 0.
  for (int first = 0; first < top + TILE && first < n; first += THREADS) {
    UNROLL for (int w = 0; w < WORK; ++w) {
      const int row = top + w * THREADS + y, column = left + w * THREADS + x;
      l_block[w * THREADS + y][x] = row < n && first + x <= row ? l[row * n + first + x] : 0;
      b_block[y][w * THREADS + x] = column < n && first + y < n ? b[(first + y) * n + column] : 0;
    }
    BARRIER;
    for (int k = 0; k < THREADS; ++k)
      UNROLL for (int i = 0; i < WORK; ++i)
        UNROLL for (int j = 0; j < WORK; ++j) sum[i][j] += l_block[i * THREADS + y][k] * b_block[k][j * THREADS + x];
    BARRIER;
  }
  UNROLL for (int i = 0; i < WORK; ++i)
    UNROLL for (int j = 0; j < WORK; ++j) {
      const int row = top + i * THREADS + y, column = left + j * THREADS + x;
      if (row < n && column < n) c[row * n + column] = sum[i][j];
    }
})";

class Product {
 public:
  Product(const futhark_rt::Context& context, int64_t n)
      : context_(context),
        n_(n),
        l_(allocate()),
        b_(allocate()),
        c_(allocate()),
        expected_(static_cast<size_t>(n * n)) {
    // Small whole numbers, so that every order of summing gives exactly the same result.
    std::vector<float> l(expected_.size());
    std::vector<float> b(expected_.size());
    for (size_t i = 0; i < l.size(); ++i) {
      l[i] = static_cast<float>(i * 7 % 11) - 5;
      b[i] = static_cast<float>(i * 5 % 13) - 6;
    }
    const auto size = static_cast<size_t>(n);
    context.parallel_for(n, [&](int64_t begin, int64_t end) {
      for (auto i = static_cast<size_t>(begin); i < static_cast<size_t>(end); ++i)
        for (size_t k = 0; k <= i; ++k)
          for (size_t j = 0; j < size; ++j) expected_[i * size + j] += l[i * size + k] * b[k * size + j];
    });
    context.copy(whole(l_), whole(context.wrap(l)));
    context.copy(whole(b_), whole(context.wrap(b)));
  }

  // Seconds, or -1 if the result is wrong.
  double measure(const futhark_rt_param* params) const {
    const futhark_rt::Module module = context_.build(in_dialect(context_, kSource), {params, params + 2});
    const int64_t threads = params[0].value;
    const int64_t tiles = (n_ - 1) / (threads * params[1].value) + 1;
    const auto run = [&] {
      module.launch("trmm", {{tiles, tiles, 1}, {threads, threads, 1}}, c_, l_, b_, static_cast<int32_t>(n_));
      context_.sync();
    };
    std::vector<float> result(expected_.size(), -1);
    context_.copy(whole(c_), whole(context_.wrap(result)));
    run();
    const auto start = std::chrono::steady_clock::now();
    run();
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    context_.copy(whole(context_.wrap(result)), whole(c_));
    return result == expected_ ? seconds.count() : -1;
  }

 private:
  futhark_rt::Buffer allocate() const {
    return context_.allocate(FUTHARK_RT_DEVICE, static_cast<size_t>(n_ * n_) * sizeof(float));
  }
  futhark_rt::View whole(const futhark_rt::Buffer& buffer) const { return buffer.view<float>({n_, n_}); }

  futhark_rt::Context context_;
  int64_t n_;
  futhark_rt::Buffer l_, b_, c_;
  std::vector<float> expected_;
};

double measure_or_reject(void* product, const futhark_rt_param* params, size_t /*count*/) {
  try {
    return static_cast<Product*>(product)->measure(params);
  } catch (const futhark_rt::Exception&) {
    return -1;  // too large for this device
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const int64_t n = argc > 1 ? std::stol(argv[1]) : 100;
  if (n < 1 || n > 32768) throw std::invalid_argument("N must be from 1 to 32768");
  const futhark_rt::Context context;
  if (!has_kernels(context)) {
    std::cout << "skipped: this example needs FUTHARK_RT_BACKEND=opencl or cuda\n";
    return 77;
  }
  Product product(context, n);
  const std::array<futhark_rt_param, 2> untuned{{{"THREADS", 16}, {"WORK", 1}}};
  const futhark_rt_tuning_key key{sizeof key, "example.trmm", sizeof(float), 0, n * n * 4, n * 4};

  std::array params = untuned;
  futhark_rt_lookup outcome = FUTHARK_RT_NOT_FOUND;
  context.check(futhark_rt_tuning_lookup(context.get(), &key, params.data(), params.size(), &outcome));
  if (outcome != FUTHARK_RT_FOUND) {
    const std::array<int64_t, 3> threads{8, 16, 32};
    const std::array<int64_t, 4> work{1, 2, 4, 8};
    const std::array<futhark_rt_choices, 2> choices{
        {{threads.data(), threads.size()}, {work.data(), work.size()}}};
    futhark_rt_search search{
        sizeof search, argc > 2 ? std::stod(argv[2]) : 2, measure_or_reject, &product, 0, 0};
    context.check(
        futhark_rt_tune(context.get(), &key, params.data(), choices.data(), params.size(), &search));
  }

  const double before = product.measure(untuned.data());
  const double after = product.measure(params.data());
  if (before < 0 || after < 0) throw std::runtime_error("WRONG");
  std::cout << "right; n = " << n << ": untuned " << before * 1e3 << " ms, "
            << (outcome == FUTHARK_RT_FOUND ? "stored " : "tuned ") << after * 1e3
            << " ms with THREADS=" << params[0].value << " WORK=" << params[1].value << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
