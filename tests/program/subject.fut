-- The program that program_test.cpp and fault_test.cpp drive.

def squares : []i32 = #[noinline] opaque (tabulate 50000 (\i -> i32.i64 (i % 1000 * (i % 1000))))

entry look_up (is: []i64) : []i32 = map (\i -> squares[i]) is

entry transposed (xs: [][]i32) : [][]i32 = transpose xs

entry corner (xs: [][]i32) : i32 = xs[length xs - 1, 0]

entry ones (n: i64) (m: i64) : [][]i64 = replicate n (replicate m 1)

entry scratch (n: i64) : i64 = (opaque (iota n))[3]

entry update_column (xs: *[3][2]i32) : [3][2]i32 = xs with [::-1, 0] = [10, 20, 30]

def halves [n] 't (ys: [n]t) : [n / 2][2]t = unflatten (sized (n / 2 * 2) ys)

entry rank_nine (xs: [1][512]i32) : []i32 =
  let deep = halves (halves (halves (halves (halves (halves (halves (halves xs[0])))))))
  let crossed = opaque (copy deep[::-1, :, ::-1, :, ::-1, :, ::-1, :, ::-1])
  in flatten (flatten (flatten_4d (flatten_4d crossed)))
