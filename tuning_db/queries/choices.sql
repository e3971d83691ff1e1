-- Every choice with its tile, the slowest call first: where the time goes.
SELECT device, m, n, k, batch, type, activation, scale_b, gated, grouped, family,
       json_extract(params, '$.tile_m') AS tile_m, json_extract(params, '$.tile_n') AS tile_n, state, time_us, tflops
FROM choices
ORDER BY time_us DESC;
