-- The problems that were timed on two models of GPU, side by side.
SELECT key AS problem, fast.device AS faster, slow.device AS slower,
       round(slow.time_us / fast.time_us, 2) AS speedup,
       (fast.family, fast.params) = (slow.family, slow.params) AS same_kernel
FROM winners fast JOIN winners slow USING (problem_id) JOIN problems p ON p.id = problem_id
WHERE (fast.time_us, fast.id) < (slow.time_us, slow.id)
ORDER BY speedup DESC;
