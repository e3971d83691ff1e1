-- A shape list of all that is missed, or not yet measured on a quiet GPU:
--     sqlite3 -csv -header tuning.db < unmeasured.sql | jitgemm tune - --db tuning.db
SELECT m, n, k, batch, layout, type, out, align_a, align_b, align_d, bias, bias_type,
       activation, c_type, scale_a, scale_b, device_factors, gated, grouped, reproducible
FROM problems
WHERE id IN (SELECT problem_id FROM winners WHERE state IN ('estimated', 'provisional')
             UNION SELECT problem_id FROM missed)
ORDER BY id;
