-- Code that stock runs well, and that a runtime easily makes slower. `opaque` keeps each array from being fused away.

def mix (i: i64) =
  let x = u64.i64 i * 0x9E3779B97F4A7C15
  let x = (x ^ (x >> 31)) * 0xBF58476D1CE4E5B9
  in i64.u64 ((x ^ (x >> 29)) >> 40)

def scramble (i: i64) = i * 2654435761 >> 7

def noise n = opaque (tabulate n (\i -> f32.i64 (mix i % 2001 - 1000) / 100))

def search (k: i64) =
  opaque (tabulate 64 (\i -> loop x = u64.i64 i while x % u64.i64 k != 0 do (x ^ (x >> 13)) * 6364136223846793005 + 1))

-- A parallel loop that is cheap on most runs still needs every thread for the dear ones.
entry bursts (every: i64) (k: i64) =
  loop s = 0 for q < every * 20 do s + (search (if q % every == every - 1 then k else 1))[q % 64]

-- Fills that fit in a cache, each of which is one memset for stock.
entry zeros (n: i64) (r: i64) =
  loop s = 0 for q < r do let a = replicate n 0i32 with [q % n] = 1 in s + (opaque a)[scramble q % n]

entry bytes (n: i64) (r: i64) =
  loop s = 0 for q < r do s + (opaque (replicate n (u8.i64 q)))[q % n]

entry visited (n: i64) (r: i64) =
  let visit q = loop (seen, c) = (replicate n false, 0) for j < 8 do
                  let k = scramble (q + j) % n
                  let c = c + i64.bool seen[k]
                  in (seen with [k] = true, c)
  in i64.sum (tabulate r (\q -> (visit q).1))

-- For stock, GCC turns the allocation and the fill into calloc, so most pages are never touched.
entry sparse_table (n: i64) (keys: i64) =
  (loop (seen, repeats) = (replicate n 0i64, 0) for j < keys do
     let k = j * j * 2654435761 % n
     let repeats = repeats + seen[k]
     in (seen with [k] = 1, repeats)).1

-- Casts to integers, which the C compiler vectorises for stock.
entry quantise (n: i64) (r: i64) =
  let a = noise n
  in loop s = 0 for q < r do s + (opaque (map (\x -> i32.f32 (x * f32.i64 q)) a))[q]

-- Minima and maxima of random signs or with many ties, on which a branch is mispredicted.
entry relu (n: i64) (r: i64) =
  let a = noise n
  in loop s = 0 for q < r do s + (opaque (map (\x -> f32.max 0 (x + f32.i64 q / 1e6)) a))[q]

entry pool (n: i64) (r: i64) =
  let a = opaque (map (f32.max 0) (noise (2 * n + r)))
  in loop s = 0 for q < r do s + (opaque (tabulate n (\i -> f32.max a[2 * i + q] a[2 * i + q + 1])))[q]

entry nearest (n: i64) (r: i64) =
  let a = opaque (map (\x -> f32.floor (f32.abs x / 4)) (noise (n + r)))
  in loop s = 0 for q < r do s + (opaque (map2 f32.min (take n a) (take n (drop (q + 1) a))))[q]
