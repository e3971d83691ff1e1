-- The views of the tuning database. The output of each, as CSV with a header, is a shape list.
--
-- The library runs this file when it writes a database whose views lack a column. New columns go at the end of a view,
-- so that the others keep their places.

-- Each problem with all the columns of its key. `key` spells the program of the twin whose D is row-major, so a row
-- that shows the other twin swaps the program's rows and columns.
DROP VIEW IF EXISTS shapes;
CREATE VIEW shapes AS
SELECT id, m, n, k, batch, layout, type, out, align_a, align_b, align_d, bias, bias_type,
       activation, c_type, scale_a, scale_b, device_factors, gated, grouped, reproducible,
       instr(key, ' addend') > 0 AS addend,
       CASE WHEN instr(key, ' ' || layout || ' ') THEN program
            ELSE replace(replace(replace(program, ':row', ':ROW'), ':column', ':row'), ':ROW', ':column')
       END AS epilogue,
       instr(key, ' gathered') > 0 AS gathered,
       instr(key, ' pointers') > 0 AS pointers
FROM (SELECT *, substr(key, nullif(instr(key, ' epilogue='), 0) + length(' epilogue=')) AS program FROM problems);

DROP VIEW IF EXISTS choices;
CREATE VIEW choices AS
SELECT device, arch, m, n, k, batch, layout, type, out, align_a, align_b, align_d, bias, bias_type,
       activation, c_type, scale_a, scale_b, device_factors, gated, grouped, reproducible,
       family, params, state, round(time_us, 3) AS time_us,
       round(2e-6 * m * n * k * (1 + gated + 3 * (type LIKE 'cf%')) * (CASE WHEN grouped THEN 1 ELSE batch END) / time_us, 3)
           AS tflops,
       fallback_family, fallback_params, effort, search_version, stored_at, addend, epilogue, gathered, pointers
FROM winners JOIN shapes ON shapes.id = problem_id;

DROP VIEW IF EXISTS trials;
CREATE VIEW trials AS
SELECT device, arch, m, n, k, batch, layout, type, out, align_a, align_b, align_d, bias, bias_type,
       activation, c_type, scale_a, scale_b, device_factors, gated, grouped, reproducible,
       c.family, c.params, c.family = w.family AND c.params = w.params AS won,
       round(estimate_us, 3) AS estimate_us, round(c.time_us, 3) AS time_us,
       round(2e-6 * m * n * k * (1 + gated + 3 * (type LIKE 'cf%')) * (CASE WHEN grouped THEN 1 ELSE batch END) / c.time_us, 3)
           AS tflops,
       rounds, dropped, registers, addend, epilogue, gathered, pointers
FROM candidates c JOIN winners w ON w.id = winner_id JOIN shapes ON shapes.id = problem_id;

DROP VIEW IF EXISTS misses;
CREATE VIEW misses AS
SELECT device, arch, m, n, k, batch, layout, type, out, align_a, align_b, align_d, bias, bias_type,
       activation, c_type, scale_a, scale_b, device_factors, gated, grouped, reproducible,
       missed_at, addend, epilogue, gathered, pointers
FROM missed JOIN shapes ON shapes.id = problem_id;
