entry column_sums (matrix: [][]i32) : []i32 = map i32.sum (transpose matrix)
