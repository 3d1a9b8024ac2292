-- Atomic updates of shared arrays, and of arrays that one iteration has to itself.

def dot xs ys = f64.sum (map2 (*) xs ys)

def loss [n] [m] (rows: [n][m]f64) (w: [m][m]f64, shift: [m]f64) =
  f64.sum (map (\row -> let x = map2 (-) row shift let y = map (dot x) w in dot y y) rows)

entry gradient [n] [m] (rows: [n][m]f64) =
  vjp (loss rows) (tabulate_2d m m (\i j -> f64.i64 ((i + 2 * j) % 3)), replicate m 1) 1

-- With this many bins, threads share one histogram.
entry histograms [n] [m] (rows: [n][m]f64) =
  let xs = flatten rows
  let bins = 2 * n * m
  let is = tabulate (n * m) (\i -> i * i % 7)
  let first 't (ys: []t) = take (i64.min 7 bins) ys
  in ( first (hist (+) 0 bins is (map i32.f64 xs))
     , first (hist i8.max 0 bins is (map i8.f64 xs))
     , first (hist (\a b -> if a < b then a else b) 9 bins is (map f32.f64 xs))
     , first (hist f16.max 0 bins is (map f16.f64 xs))
     )

-- Only two atomic updates, whose elements are fetched ahead.
entry counts [n] [m] (rows: [n][m]f64) =
  let xs = flatten rows
  let is = map2 (\i x -> i % 50 + i64.f64 x) (iota (n * m)) xs
  in (hist (+) 0 (2 * n * m) is (map i32.f64 xs), hist (+) 0 (2 * n * m) is xs)

-- The loop that updates also starts a nested reduction, whose set-up has a line for ISPC only.
entry row_sums [n] [m] (rows: [n][m]f64) =
  let outer (xs: [m]i32) = map (\x -> map (+ x) xs) xs
  let only i j = tabulate_2d m m (\a b -> i32.bool (a == i && b == j))
  in tabulate_2d m m (\i j -> vjp outer (map i32.f64 rows[0]) (only i j))
