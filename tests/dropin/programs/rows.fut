-- Maps over short rows, for which Futhark first transposes. The copy of `b` has two readers, so it must be made.
def fold (row: []f32) = loop sum = 0 for x in row do sum * 0.9 + x

def main (n: i64) (m: i64) (pick: i64) =
  let table k = opaque (tabulate_2d n m (\i j -> f32.i64 ((i * 31 + j * k) % 101)))
  let (a, b, c) = (table 7, table 11, table 13)
  let sums = opaque (map2 (\row other -> fold row * row[pick] - fold other) a c)
  let sums = opaque (map2 (\sum row -> sum / 99 - fold row) sums b)
  in (map2 (\sum row -> sum / 9 + fold row) sums b, a, b, c)
