-- Loops that wait for memory: one that ends on what it reads, one with a check, and one with neither.
def main (n: i64) (reach: i64) =
  let keys = opaque (tabulate n (\i -> i32.i64 (i * 3 + i % 2)))
  let links = opaque (tabulate_2d 11 n (\j i -> (i * 7 + j * j) % n + reach))
  let search k = loop i = 0 while i < n && #[unsafe] keys[i] < k do i + 1
  let gather i = loop sum = 0f32 for j < 11 do sum * 0.7 + f32.i32 keys[links[j, i]]
  let mix i = loop h = 1 for j < 11 do if j % 3 == i % 3 then h else h * 31 + #[unsafe] links[j, i]
  in (opaque (tabulate n (\i -> search (i32.i64 (i * 4)))), opaque (tabulate n gather), tabulate n mix)
