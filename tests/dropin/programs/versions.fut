-- Has a threshold between two code versions.
-- ==
-- random input { [40][500]i32 }
entry main (xs: [][]i32) = map (\row -> i32.sum (map (* 2) row)) xs
