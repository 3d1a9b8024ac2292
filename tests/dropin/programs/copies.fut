-- Copies of each kind and element size. Every result is compared with plain indexing.

def cube 't (f: i64 -> t) (n: i64) = opaque (tabulate_3d 3 n (n + 5) (\i j k -> f (i * 7919 + j * 31 + k * k)))

def all_2d [n] [m] 't (eq: t -> t -> bool) (xs: [n][m]t) (f: i64 -> i64 -> t) =
  let ys = opaque (copy xs)
  in and (flatten (tabulate_2d n m (\i j -> eq ys[i, j] (f i j))))

def check 't (f: i64 -> t) (eq: t -> t -> bool) (n: i64) =
  let xs = cube f n
  in all_2d eq (transpose xs[1]) (\k j -> xs[1, j, k])
     && all_2d eq xs[2, ::-1, 1::2] (\j k -> xs[2, n - 1 - j, 1 + 2 * k])
     && all_2d eq (transpose (map flatten xs)) (\jk i -> xs[i, jk / (n + 5), jk % (n + 5)])

-- ==
-- input { 3i64 } output { true }
-- input { 14i64 } output { true }
-- input { 33i64 } output { true }
-- input { 611i64 } output { true }
entry main (n: i64) = check u8.i64 (==) n && check u16.i64 (==) n && check f32.i64 (==) n && check id (==) n
