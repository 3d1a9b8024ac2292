-- Loops of stencils, with each way of treating an edge. Each result is summed up by where its bits are.
def digest (xs: []u32) = reduce (^) 0 (map2 (\i x -> x * (2 * u32.i64 i + 1)) (indices xs) xs)
def start (i: i64) (j: i64) = f32.i64 ((i * i + 7 * j * j + i * j) % 101) / 7

def fixed_edges [n][m] (source: [n][m]f32) (u: [n][m]f32) =
  tabulate_2d n m (\i j -> if i == 0 || j == 0 || i == n - 1 || j == m - 1 then u[i, j]
                           else 0.2 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]) + 0.1 * source[i, j])

def two_fields [n][m] (u: [n][m]f32, v: [n][m]u8) =
  tabulate_2d n m (\i j -> (0.5 * u[i64.max 0 (i - 1), j] + 0.3 * u[i, i64.min (m - 1) (j + 1)] + f32.u8 v[i, j],
                            v[(i + 1) % n, (j - 1) % m] * 3 + v[(i - 1) % n, j] + 1))
  |> map unzip |> unzip

-- A cell at an edge does the work of one further in, and the data decide whether a neighbour is read.
def mirrored [n][m] (source: [n][m]f32) (u: [n][m]f32) =
  tabulate_2d n m (\i j ->
    let inwards at extent = if at == 0 then 1 else if at == extent - 1 then extent - 2 else at
    let (y, x) = if i > 0 && j > 0 && i < n - 1 && j < m - 1 then (i, j) else (inwards i n, inwards j m)
    in (source[y, x] + u[y - 1, x] + (if u[y, x] > 3 then u[y, x + 1] else 1)) / 2.7)

def main (n: i64) (m: i64) (steps: i64) =
  let source = tabulate_2d n m start
  let heat = loop u = tabulate_2d n m (flip start) for _i < steps do fixed_edges source u
  let (u, v) = loop uv = (heat, map (map u8.f32) source) for _i < steps do two_fields uv
  let w = loop w = copy u for _i < steps do mirrored source w
  let ring = loop xs = map u32.i64 (iota (n * m)) for i < steps do
               map2 (\a b -> a * 5 + b + u32.i64 i) (rotate 2 xs) (rotate (-1) xs)
  in [digest (map f32.to_bits (flatten heat)), digest (map f32.to_bits (flatten u)),
      digest (map u32.u8 (flatten v)), digest (map f32.to_bits (flatten w)), digest ring]
