-- Each thread solves a small triangular system, so an inner loop ends at the outer one's counter.
def solve [k] (lower: [k][k]f32) (right: [k]f32) =
  loop xs = copy right for i < k do
    let sum = loop sum = 0 for j < i do sum + lower[i, j] * xs[j]
    in xs with [i] = (xs[i] - sum) / lower[i, i]

def main (n: i64) (k: i64) =
  let lower = opaque (tabulate_2d k k (\i j -> f32.i64 ((i * 5 + j * 3) % 7 + 1) / 9))
  let rights = opaque (tabulate_2d n k (\i j -> f32.i64 ((i * i + j) % 101)))
  in #[sequential_inner] map (solve lower) rights |> map (map f32.to_bits)
