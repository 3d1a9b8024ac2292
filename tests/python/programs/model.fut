type body = {mass: f64, speed: f64}

local def taps : i64 = 3

entry decay [n] (rates: [n]f64) (start: f64) (steps: i64) : [n]f64 =
  map (\k -> loop u = start for _i < steps do u - 0.1 * k * f64.sin u) rates

entry double (xs: []f32) = map (* 2) xs

entry spread [n] (bins: i64) (is: [n]i64) (xs: [n]f64) =
  let sums = hist (+) 0 bins is (map (\x -> x * x) xs)
  in (scan (+) 0 sums, {first = is[0], large = map (> 1) xs})

entry energy (bodies: []body) (scale: {factor: f64, power: i32}) =
  map (\(b: body) -> {e = scale.factor * b.mass * b.speed ** f64.i32 scale.power, m = b.mass}) bodies

entry sizes [n] (xs: [n]f32) (ys: [n + 1]f32) (w: [taps]f32) (k: i32) =
  (xs ++ ys, replicate (n / 2) w[0], replicate (taps * i64.i32 k) w[1], replicate (length ys) w[2])

entry gather (xs: []f32) (is: []i64) = map (\i -> xs[i]) is
entry clear (xs: *[]f32) (mask: []bool) : *[]f32 = xs with [0] = f32.sum (map f32.bool mask)
entry huge (n: i64) = n << 40
entry positive (xs: []f64) = filter (> 0) xs

def factorial (x: f64) =
  f64.gamma (x + 1)

entry hard (xs: []f64) = map factorial xs
entry hard_vjp (xs: []f64) (ys: []f64) = map2 (\x y -> 7 * x * y) xs ys
entry growing (xs: []f64) = f64.sum (loop xs for _i < 3 do xs ++ map (* 2) xs)
entry choice (s: #a f32 | #b) = match s case #a x -> x case #b -> 0
