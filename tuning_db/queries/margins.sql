-- By how much each winner beat the next candidate. A small margin means that the choice hardly matters.
SELECT device, key AS problem, round(w.time_us, 3) AS time_us, round(min(c.time_us), 3) AS runner_up_us,
       round(100 * (min(c.time_us) / w.time_us - 1), 1) AS margin_percent
FROM winners w JOIN problems p ON p.id = problem_id JOIN candidates c ON winner_id = w.id
WHERE c.dropped IS NULL AND (c.family, c.params) <> (w.family, w.params)
GROUP BY w.id
ORDER BY margin_percent DESC;
