entry main (xs: [][]f32) = map (\row -> f32.sum (map (* 2) row)) xs

entry other (xs: []i32) = map (+ 1) xs
