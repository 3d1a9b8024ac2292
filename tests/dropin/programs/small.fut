-- A loop of small maps, copies and scalar writes. With a `reach`, two different checks would fail.
def main (n: i64) (steps: i64) (reach: i64) =
  loop (xs, seen, past) = (tabulate n f32.i64, replicate n 0i8, replicate steps (replicate n 0f32))
  for step < steps do
    let ys = opaque (tabulate n (\i -> 0.3 * xs[(i + 1) % n] - 0.7 * f32.sin xs[i]))
    let zs = opaque (tabulate n (\i -> f32.exp (-xs[i] * xs[i]) + f32.i8 seen[i]))
    let late i = if i == 0 && step == steps / 2 then reach else 0
    let ws = opaque (tabulate n (\i -> ys[n - 1 - i + late i] * 0.9 + zs[i]))
    let next = tabulate n (\i -> ws[i - 2 * late i] - ys[i] / 3)
    in (next, seen with [step % n] = i8.i64 step, past with [step] = xs)
