-- What measuring gained over the cost model's favourite among the timed candidates.
SELECT device, key AS problem, round(favourite_us, 3) AS favourite_us, round(time_us, 3) AS time_us,
       round(favourite_us / time_us, 2) AS speedup
FROM (SELECT *, (SELECT c.time_us FROM candidates c WHERE winner_id = w.id AND c.time_us NOT NULL
                 ORDER BY estimate_us LIMIT 1) AS favourite_us
      FROM winners w JOIN problems p ON p.id = problem_id)
WHERE favourite_us NOT NULL
ORDER BY speedup DESC;
