-- Each kind of parallel construct, and failures.

def primes : []i32 = [2, 3, 5, 7, 11]

-- ==
-- entry: main
-- input { [[1,2,3],[4,5,6]] } output { [[1,4],[2,5],[3,6]] }
-- input { empty([0][3]i32) } output { empty([3][0]i32) }
entry main (xs: [][]i32) = transpose xs

-- ==
-- entry: look_up
-- input { [4i64, 0] } output { [11, 2] }
-- input { [1i64, 9] } error: Index \[9\] out of bounds
-- input { [2i64] } output { [5] }
entry look_up (is: []i64) = map (\i -> primes[i]) is

-- ==
-- entry: prefix_sums
-- input { 0i64 } output { 0i64 }
-- input { 100003i64 } output { 166681667100004i64 }
entry prefix_sums (n: i64) = i64.sum (scan (+) 0 (iota n))

-- ==
-- entry: histogram
-- input { 100000i64 } output { [33334, 33333, 33333] }
entry histogram (n: i64) = hist (+) 0i32 3 (map (% 3) (iota n)) (replicate n 1)

-- ==
-- entry: nested
-- input { 1i64 300000i64 } output { [44999850000i64] }
-- input { 3i64 100000i64 } output { [4999950000i64, 5000050000, 5000150000] }
entry nested (n: i64) (m: i64) = tabulate n (\i -> i64.sum (tabulate m (+ i)))

-- ==
-- entry: collatz
-- input { 10000i64 } output { 261 }
entry collatz (n: i64) =
  let steps x = (loop (x, count) = (x, 0i32) while x > 1 do (if x % 2 == 0 then x / 2 else 3 * x + 1, count + 1)).1
  in i32.maximum (tabulate n steps)

-- ==
-- entry: turn
-- input { 2i64 [1, 2, 3] } output { [5, 3, 4] }
entry turn (count: i64) (xs: []i32) = loop xs for _i < count do map (+ 1) (rotate 1 xs)
