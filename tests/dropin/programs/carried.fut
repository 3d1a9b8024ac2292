-- Loops that carry something from one step to the next.

entry sums (a: [][]i32) = scan (+) 0 (flatten a)

entry highest (a: [][]i32) = scan u32.max 0 (map (\x -> u32.i32 (x * x * x * x * 9)) (flatten a))

entry segmented (a: [][]i32) =
  let add (f, x) (g, y) = (f || g, if g then y else x + y)
  in unzip (scan add (false, 0) (map (\x -> (x % 7 == 0, i64.i32 x)) (flatten a)))

entry count (a: [][]i32) = loop n = 0i64 for x in flatten a do if x > 50 then n + 1 else n

-- Each row hands an array from step to step.
entry diffuse [m] (a: [][m]i32) =
  map (\row -> loop row for _i < m / 2 do tabulate m (\j -> row[j] / 2 + row[(j + 1) % m])) a

-- A NaN turns up after part of a row has been added in place, so that row has to be undone.
entry totals [m] (a: [][m]i32) =
  let term x = f32.floor (f32.sqrt (f32.i32 x - 0.5))
  in reduce_comm (map2 (+)) (replicate m 0) (map (\row -> reverse (scan (+) 0 (map term row))) a)
     |> map (\x -> if f32.isnan x then -1 else x)

-- A row is cleared and then filled. The last block of rows overlaps the one before, and gives up between the two.
entry refill [n] [m] (a: [n][m]i32) =
  tabulate n (\i ->
    (loop (row, s) = (replicate m 0, 1) for j < m do
       let s = s / 2 + a[i, j]
       in (row with [j] = s + i32.f32 (f32.min 9 (f32.sqrt (f32.i64 (n - 2 - i)))), s)).0)

entry smooth (a: [][]i32) =
  (loop (out, mean) = (map (const 0) a[0], 0) for j in indices a[0] do
     let mean = mean * 0.75 + f32.i32 a[1, j] / 256 in (out with [j] = f32.tanh mean, mean)).0

-- Many of its values tie.
entry least (a: [][]i32) =
  let pick (x, i) (y, j) = if x < y then (x, i) else if y < x then (y, j) else (x, i64.max i j)
  let xs = map f32.i32 (flatten a)
  in reduce_comm pick (f32.inf, -1) (zip xs (indices xs))
