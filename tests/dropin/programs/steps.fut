-- A loop with a map, a bounds check, a reduction, a scan and a scalar that the host reads.
def main (n: i64) (steps: i64) (reach: i64) =
  let smooth (xs: [n]f32) = tabulate n (\i -> 0.3 * xs[(i + 1) % n + reach] + 0.7 * xs[i])
  let xs = loop xs = tabulate n (\i -> f32.i64 (i * i % 101)) for _i < steps do smooth xs
  let sums = scan (+) 0 (map (u64.f32 <-< (* 1000)) xs)
  in (reduce (^) 0 (map f32.to_bits xs), sums[n / 2])
